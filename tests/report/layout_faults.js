// Lists every piece of text that a reader could not read whole.
() => {
  const faults = [];
  const report = (fault, node) => faults.push(`${fault}: ${node.textContent.trim().slice(0, 40)}`);
  const within = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1;
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  const lines = (node, start, end) => {
    const range = new Range();
    range.setStart(node, start);
    range.setEnd(node, end);
    return [...range.getClientRects()];
  };

  const main = document.querySelector("main");
  if (document.documentElement.scrollWidth > innerWidth) report("the page scrolls sideways", main);
  for (const box of main.querySelectorAll(":not(svg, svg *)")) {
    if (getComputedStyle(box).overflowX !== "visible" && box.scrollWidth > box.clientWidth + 1) report("clipped", box);
  }
  for (const svg of main.querySelectorAll("svg")) {
    const labels = [...svg.querySelectorAll("text")].map((text) => [text, text.getBoundingClientRect()]);
    for (const [text, a] of labels) if (labels.some(([, b]) => a !== b && overlap(a, b))) report("overlapped", text);
  }
  const texts = document.createTreeWalker(main, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    const parent = node.parentElement;
    if (!node.data.trim() || parent.closest("title")) continue;
    const boxes = lines(node, 0, node.length);
    const frame = parent.closest("td, th, dd, dt, figure, main").getBoundingClientRect();
    if (!boxes.length || !parent.checkVisibility()) report("hidden", node);
    else if (!boxes.every((box) => within(box, frame) && within(box, { left: 0, right: innerWidth }))) report("spills", node);
    if (!parent.closest("td, th, .tiles") || parent.closest("bdi")) continue;
    for (const { index, 0: digits } of node.data.matchAll(/\d[\d,.]*%?/g)) {
      if (new Set(lines(node, index, index + digits.length).map((box) => box.top)).size > 1) report("a number breaks", node);
    }
  }
  return faults;
}
