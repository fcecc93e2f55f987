// The page works without this script. It only shows the store's new state when there is one.
const POLL_MILLISECONDS = 5000;
let isEditing = false;
addEventListener("input", () => { isEditing = true; });

async function refresh() {
  if (document.hidden || isEditing) return;
  const state = await (await fetch("/state")).text();
  if (state === document.body.dataset.state) return;
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  if (isEditing) return;
  const focused = document.activeElement.getAttribute("href");
  document.body.replaceWith(page.body);
  [...document.links].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function poll() {
  await refresh().catch(() => {}); // the server has stopped, and may start again
  setTimeout(poll, POLL_MILLISECONDS);
}
setTimeout(poll, POLL_MILLISECONDS);
