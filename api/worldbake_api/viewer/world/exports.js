// Exports: those that the recipe wrote after the bake, and new ones as jobs.

import { get, route, send } from "../api.js";
import { card, element, showRows } from "../dom.js";
import { form } from "../forms.js";
import { downloadLink, jobList } from "../jobs.js";
import { readFields, resolve, schemaField, schemaFields } from "../schema.js";

/** `onScreen()` gives the number of the revision that the page shows, which is the one to export. */
export async function exportCard({ name: world, pinned }, onScreen, signal) {
  const [{ $defs }, { exports }] = await Promise.all([
    get(route`recipes/schema`, signal),
    get(route`worlds/${world}/exports`, signal),
  ]);
  const { format, name: _folder, ...others } = $defs.ExportSettings.properties;
  const jobs = jobList({ kind: "export", world }, signal);
  const more = element("details", {}, element("summary", {}, "Options"), schemaFields(others, $defs));
  const action = pinned ? `Export revision ${onScreen()}` : "Export";
  const exporting = form([schemaField("format", resolve(format, $defs)), more], action, async () => {
    await send("POST", route`exports`, { world, revision: onScreen(), ...readFields(exporting) });
    await jobs.refresh();
  });
  exporting.elements.format.options[0].remove();

  const written = element("ul.list", { hidden: !exports.length });
  showRows(written, exports, ({ name, revision }) =>
    element(
      "div.row",
      {},
      element("span.grow", {}, element("b", {}, name), `, written with revision ${revision}`),
      downloadLink(route`worlds/${world}/exports/${name}`, `${name}-r${revision}.zip`),
    ),
  );
  return card("Exports", exporting, written, jobs.node);
}
