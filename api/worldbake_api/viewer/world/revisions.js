// A world's revisions: looking at one, going back to it, and dropping the old ones.

import { link } from "../address.js";
import { get, route, send } from "../api.js";
import { button, card, element, showRows } from "../dom.js";
import { bytes, count, time } from "../format.js";
import { form, textField } from "../forms.js";

export function revisionCard({ name }, signal) {
  const list = element("ul.list");

  function row({ revision, published, seed, size, changes, current }) {
    const rollBack = () => send("POST", route`worlds/${name}/rollback`, { revision }).then(refresh);
    const notes = [
      time(published),
      `seed ${seed}`,
      size.join(" × "),
      changes && `${count(changes, "change")} since its bake`,
    ];
    const actions = current
      ? element("span.state.current", {}, "current")
      : [element("a", { href: link({ view: "map", world: name, revision }) }, "View"), button("Roll back", rollBack)];
    return [
      element("div.row", {}, element("b.grow", {}, `Revision ${revision}`), actions),
      element("small", {}, notes.filter(Boolean).join(" · ")),
    ];
  }

  async function refresh() {
    const { current, revisions } = await get(route`worlds/${name}/revisions`, signal);
    showRows(
      list,
      revisions.map((listed) => ({ ...listed, current: listed.revision === current })),
      row,
    );
  }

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
