// Storing a file from this computer, for a `file` field.

import { request, route } from "./api.js";
import { button, element } from "./dom.js";

const MAX_VERSIONS = 200;

/** A name that the service takes, as its stem and its endings: "Höhe 2.hgt.zip" is "Hohe_2" and ".hgt.zip". */
export function uploadName(name) {
  const [, stem, endings] = name.match(/^(.*?)((?:\.[A-Za-z][A-Za-z0-9]{0,7}){0,2})$/s);
  const plain = stem.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[^\w.-]+/g, "_"); // prettier-ignore
  return [plain.replace(/^[^A-Za-z0-9]+/, "").slice(0, 70) || "file", endings];
}

/** Uploads are immutable, so a different file of the same name becomes NAME-2, and so on. */
async function store(file, onProgress) {
  const [stem, endings] = uploadName(file.name);
  const { uploads } = await (await request(route`uploads`)).json();
  for (let version = 1; ; version++) {
    const name = `${stem}${version > 1 ? `-${version}` : ""}${endings}`;
    if (uploads.some((kept) => kept.name === name && kept.bytes !== file.size)) continue;
    try {
      await request(route`uploads/${name}`, { method: "PUT", body: file, onProgress });
      return name;
    } catch (error) {
      if (error.status !== 409 || version > MAX_VERSIONS) throw error;
    }
  }
}

/** A button that uploads a file and puts its name in `control`. Meanwhile `control.upload` is a promise of success. */
export function uploader(control) {
  const picker = element("input", { type: "file", hidden: true, oninput: (event) => event.stopPropagation() });
  const progress = element("progress", { hidden: true, "aria-label": "Upload" });
  const choose = button("Upload a file…", () => picker.click());

  async function upload(file) {
    Object.assign(progress, { hidden: false, max: file.size || 1, value: 0 });
    [choose.disabled, control.fault.textContent] = [true, ""];
    try {
      control.value = await store(file, (sent) => (progress.value = sent));
      control.dispatchEvent(new Event("input", { bubbles: true }));
      return true;
    } catch (error) {
      control.fault.textContent = error.message;
      return false;
    } finally {
      [progress.hidden, choose.disabled, control.upload] = [true, false, null];
    }
  }

  picker.onchange = () => {
    control.upload = upload(picker.files[0]);
    picker.value = "";
  };
  return [choose, picker, progress];
}
