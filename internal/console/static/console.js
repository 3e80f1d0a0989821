// Keeps a page current, and says so when the agent has gone. Every page works without this.
"use strict";

const main = document.querySelector("main");
const gone = document.getElementById("gone");
const problemCount = document.getElementById("problem-count");
const isLive = main.hasAttribute("data-live");

// patch makes a node like a newer one. It changes only what differs, so that the focus stays.
// A row with another data-key is replaced, so that a focused button never comes to mean another file.
function patch(node, newer) {
  if (node.isEqualNode(newer)) return;
  if (node.nodeType !== Node.ELEMENT_NODE || node.nodeName !== newer.nodeName || node.dataset.key !== newer.dataset.key) {
    node.replaceWith(newer);
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!newer.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of newer.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const children = [...node.childNodes];
  const newerChildren = [...newer.childNodes];
  newerChildren.forEach((child, i) => (i < children.length ? patch(children[i], child) : node.append(child)));
  children.slice(newerChildren.length).forEach((child) => child.remove());
}

function showProblemCount(text) {
  problemCount.textContent = text;
  problemCount.hidden = text === "0";
}

async function refresh() {
  const address = isLive ? location.href : "/api/problem-count";
  const answer = await fetch(address, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(10000) });
  if (answer.status === 401) return location.reload();
  if (!answer.ok) throw new Error(answer.statusText);
  const text = await answer.text();
  if (!isLive) return showProblemCount(text.trim());
  const page = new DOMParser().parseFromString(text, "text/html");
  showProblemCount(page.getElementById("problem-count").textContent);
  if (getSelection().isCollapsed) patch(main, page.querySelector("main")); // not while somebody is copying
}

// The pause is at least 50 times as long as the answer took, so that an open page costs its agent little.
async function keepCurrent() {
  let pause = 2000;
  if (!document.hidden) {
    const began = performance.now();
    try {
      await refresh();
      gone.hidden = true;
      pause = Math.min(Math.max(50 * (performance.now() - began), pause), 15000);
    } catch {
      gone.hidden = false;
    }
  }
  setTimeout(keepCurrent, pause);
}

setTimeout(keepCurrent, 1000);
