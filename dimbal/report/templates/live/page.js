const tab = Math.random().toString(36).slice(2);
const list = document.getElementById("jobs");
const shown = new Map();

// Changes only what differs, so that a selection, a scroll position and an open Details all stay.
function update(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName) return node.replaceWith(wanted);
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = wanted.nodeValue);
  if (node.nodeName === "DETAILS") wanted.open = node.open;
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const old = [...node.childNodes], children = [...wanted.childNodes];
  children.forEach((child, place) => (place < old.length ? update(old[place], child) : node.append(child)));
  for (const extra of old.slice(children.length)) extra.remove();
}

function show(jobs) {
  for (const [key, { element }] of shown) {
    if (!jobs.some((job) => job.key === key)) {
      element.remove();
      shown.delete(key);
    }
  }
  jobs.forEach(({ key, html }, place) => {
    const old = shown.get(key);
    if (old?.html !== html) {
      const card = document.createRange().createContextualFragment(html).firstElementChild;
      if (old) update(old.element, card);
      else card.querySelector("details").open = place === 0 || card.dataset.state === "running";
      shown.set(key, { html, element: old?.element ?? card });
    }
    const { element } = shown.get(key);
    if (list.children[place] !== element) list.insertBefore(element, list.children[place] ?? null);
  });
  document.getElementById("idle").hidden = jobs.length > 0;
}

// Without the scheduler, a job that was running may have ended in any way, or not at all.
function showUnknown() {
  for (const one of shown.values()) {
    const card = one.element;
    if (card.dataset.state !== "running") continue;
    one.html = null;
    card.dataset.state = card.querySelector(".badge").textContent = "unknown";
    for (const part of card.querySelectorAll(".busy")) part.classList.replace("busy", "quiet");
    card.querySelector(".messages").replaceChildren(card.querySelector("template").content);
  }
}

// The scheduler paces the requests. A stopped process accepts them and never answers, hence the time limit.
async function follow() {
  for (let wait = ""; ; wait = "1") {
    const answer = await fetch(`dimbal/jobs?tab=${tab}&wait=${wait}`, { signal: AbortSignal.timeout(10000) })
      .then((response) => response.json())
      .catch(() => null);
    document.getElementById("silent").hidden = Boolean(answer?.jobs);
    if (answer?.jobs) {
      show(answer.jobs);
    } else {
      showUnknown();
      await new Promise((resolve) => setTimeout(resolve, 2000));
    }
  }
}

follow();
