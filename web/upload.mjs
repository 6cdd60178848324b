// An upload button and a drop target for more kinds of file than ComfyUI's, which takes only audio/*.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { changed, widget } from "./graph.mjs";

// `accept` is as for <input type="file">. The uploaded file becomes the value of widget `name`.
export function offerUpload(node, name, accept) {
  const isAccepted = (file) => accept.some((kind) => file.name.toLowerCase().endsWith(kind) || file.type.startsWith(kind.replace("*", "")));
  const choose = () => {
    const input = Object.assign(document.createElement("input"), { type: "file", accept: accept.join() });
    input.onchange = () => input.files.length && upload(node, widget(node, name), input.files[0]);
    input.click();
  };
  const button = widget(node, "upload") ?? node.addWidget("button", "upload", "", null, { serialize: false });
  Object.assign(button, { callback: choose, label: button.label ?? "choose file to upload" });

  const { onDragDrop } = node;
  node.onDragOver ??= (event) => event.dataTransfer.types.includes("Files");
  node.onDragDrop = (event, ...rest) => {
    const file = [...event.dataTransfer.files].find(isAccepted);
    if (!file) return onDragDrop?.call(node, event, ...rest) ?? false;
    event.preventDefault();
    event.stopPropagation();
    upload(node, widget(node, name), file);
    return true;
  };
}

async function upload(node, list, file) {
  const body = new FormData();
  body.append("image", file); // the route's name for any file
  const reply = await api.fetchApi("/upload/image", { method: "POST", body }).catch(() => null);
  if (!reply?.ok) {
    const detail = `${file.name} could not be uploaded, perhaps for its size; copy it into ComfyUI's input folder.`;
    return app.extensionManager.toast.add({ severity: "error", summary: "Upload", detail });
  }
  const { name } = await reply.json();
  if (!list.options.values.includes(name)) list.options.values.push(name);
  list.value = name;
  list.callback?.(name);
  changed(node);
}
