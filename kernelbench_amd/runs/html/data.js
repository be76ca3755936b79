// Reading the page's inert script elements, and making elements that hold only text.

async function embeddedText(id) {
  const { type, textContent } = document.getElementById(id);
  if (type !== "application/gzip") return textContent;
  const binary = atob(textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

const index = JSON.parse(await embeddedText("index"));
const STATUSES = [
  "passed", "incorrect", "shortcut", "compile_error", "runtime_error", "timeout",
  "unsupported", "invalid_task", "harness_error", "missing",
];
