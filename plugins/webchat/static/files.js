// Files in a message. They need the token, so they are fetched and shown as blobs.

import { chatPath, request } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { sizeOf, t } from "./language.js";
import { showError } from "./notices.js";

// No SVG: a blob has this page's origin, and a drawing can hold script.
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
const SAVING_MS = 60_000;

export function storedFile(chat, { id, name, size, picture }) {
  // The gateway keeps no file of another channel's.
  if (!id) return h("div", { class: "file" }, card(name, size));
  const content = async () => (await request("GET", chatPath(chat, `/files/${id}`))).blob();
  const onclick = () => content().then((blob) => save(blob, name), showError);
  const label = t("download", { name });
  const button = h("button", { class: "file", title: label, onclick }, card(name, size));
  if (picture)
    content().then(
      (blob) => showPicture(button, blob, name),
      () => {},
    );
  return button;
}

/** Show a file that has not been uploaded yet. */
export function localFile({ name, blob, size }) {
  const element = h("div", { class: "file" }, card(name, blob?.size ?? size));
  if (PICTURE.test(blob?.type)) showPicture(element, blob, name);
  return element;
}

function card(name, size) {
  return [icon("file"), h("span", { class: "clipped" }, name), h("small", {}, sizeOf(size))];
}

/** A picture that does not decode stays a card. */
function showPicture(holder, blob, name) {
  const image = h("img", { src: URL.createObjectURL(blob), alt: name });
  image.onerror = () => URL.revokeObjectURL(image.src);
  image.onload = () => {
    holder.classList.add("picture");
    holder.replaceChildren(image);
    URL.revokeObjectURL(image.src);
  };
}

export function save(blob, name) {
  const link = h("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), SAVING_MS);
}
