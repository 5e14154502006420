// A world's revisions: looking at one, going back to it, and dropping the old ones.

import { linkWithin } from "../address.js";
import { get, route, send } from "../api.js";
import { button, card, element, showRows } from "../dom.js";
import { bytes, count, time } from "../format.js";
import { form, textField } from "../forms.js";
import { asText } from "../schema.js";

const [PAGE, MAX_KEYS, LONGEST_VALUE] = [100, 5, 24];

function keyChange([key, values]) {
  const [old, fresh] = values.map((value) => (value === null ? "unset" : asText(value)));
  return Math.max(old.length, fresh.length) > LONGEST_VALUE ? key : `${key} ${old} → ${fresh}`;
}

/** How a revision differs from the kept one before it. */
function difference({ revision, keys = {}, edits, spells, sky, grown, oldest }) {
  const changed = Object.entries(keys);
  const more = changed.length > MAX_KEYS ? `, and ${changed.length - MAX_KEYS} more` : "";
  const parts = [
    changed.length && `Recipe: ${changed.slice(0, MAX_KEYS).map(keyChange).join(", ")}${more}`,
    grown && `${count(Math.abs(grown), "region")} ${grown > 0 ? "grown" : "taken back"}`,
    edits && (edits > 0 ? count(edits, "edit") : `${count(-edits, "edit")} taken back`),
    spells > 0 && (spells === 1 && sky ? `A spell of ${sky}` : `${count(spells, "spell")} of weather`),
    spells < 0 && `${count(-spells, "spell")} of weather taken back`,
  ].filter(Boolean);
  if (oldest) return revision === 1 ? "The first bake" : "The oldest that is kept";
  return parts.join(". ") || (edits === 0 && "The same recipe, and as many edits and spells");
}

export function revisionCard({ name, revision: shown, pinned }, signal) {
  const list = element("ul.list");

  function row(listed) {
    const { revision, published, seed, size, changes, current } = listed;
    const rollBack = () => send("POST", route`worlds/${name}/rollback`, { revision }).then(refresh);
    const notes = [
      time(published),
      `seed ${seed}`,
      size.join(" × "),
      changes && `${count(changes, "change")} since its bake`,
    ];
    const viewed = pinned && revision === shown && element("span.state", {}, "on screen");
    const actions = current
      ? element("span.state.current", {}, "current")
      : [element("a", { href: linkWithin({ view: "map", revision }) }, "View"), button("Roll back", rollBack)];
    return [
      element("div.row", {}, element("b.grow", {}, `Revision ${revision}`), viewed, actions),
      element("span", {}, difference(listed)),
      element("small", {}, notes.filter(Boolean).join(" · ")),
    ];
  }

  async function refresh() {
    const { current, revisions } = await get(`${route`worlds/${name}/revisions`}?limit=${PAGE}`, signal);
    const oldest = revisions.length < PAGE && revisions.at(-1);
    showRows(
      list,
      revisions.map((listed) => ({ ...listed, current: listed.revision === current, oldest: listed === oldest })),
      row,
    );
  }

  addEventListener("revised", refresh, { signal });

  const pruning = form(
    textField("Latest revisions to keep", "keep", "", { value: 3, required: true }),
    "Prune",
    async () => {
      const { value: keep } = pruning.elements.keep;
      if (!confirm(`Delete all but the latest ${keep} revisions of ${name}?`)) return "";
      const pruned = await send("POST", route`worlds/${name}/prune`, { keep });
      await refresh();
      return `Dropped ${count(pruned.revisions.length, "revision")}, and freed ${bytes(pruned.bytes)}.`;
    },
  );
  const note = element("small", {}, "Rolling back publishes the old contents as a new revision, so nothing is lost.");
  return { node: card("Revisions", note, list, pruning), refresh };
}
