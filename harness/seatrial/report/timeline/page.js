// Adds the zoom and the choice of a moment to a timeline. Text from a cluster is only ever set as textContent.
const root = document.querySelector(".seatrial-timeline");
root.classList.add("live");
const one = (selector) => root.querySelector(selector);
const [chart, axis, journal, source, search] = [".chart", ".axis .track", ".journal", "select", "input"].map(one);
const began = Number(root.dataset.began), length = root.dataset.ended - began;
const lines = [...journal.querySelectorAll(".line")];
const SPACINGS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];
const MOST_ZOOM = Math.min(length * 2, 10000);
let zoom = 1, now = began, pressed = null;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const clock = (time, digits) => new Date(Math.round(time * 1000)).toISOString().slice(11, 11 + digits);
const share = (seconds) => `${(100 * seconds) / length}%`;
const timeAt = (event) => began + length * clamp((event.clientX - axis.getBoundingClientRect().left) / axis.offsetWidth, 0, 1);
const firstShown = () => began + (length * chart.scrollLeft) / axis.offsetWidth;
const make = (tag, textContent, className = "") => Object.assign(document.createElement(tag), { textContent, className });

function drawAxis() {
  const first = firstShown(), shown = length / zoom, ticks = [];
  const spacing = SPACINGS.find((seconds) => (seconds * axis.offsetWidth) / length >= 75) ?? length;
  for (let count = Math.ceil(first / spacing); count * spacing < first + shown - (70 * length) / axis.offsetWidth; count++) {
    ticks.push(make("span", clock(count * spacing, spacing < 1 ? 10 : 8)));
    ticks.at(-1).style.left = share(count * spacing - began);
  }
  axis.replaceChildren(...ticks);
}

// Puts this time at this share of the view's width.
function zoomTo(factor, time, place = 0.5) {
  zoom = clamp(factor, 1, MOST_ZOOM);
  chart.style.setProperty("--zoom", zoom);
  chart.scrollLeft = axis.offsetWidth * ((time - began) / length - place / zoom);
  drawAxis();
}

function zoomBy(factor) {
  const isInView = firstShown() <= now && now <= firstShown() + length / zoom;
  zoomTo(zoom * factor, isInView ? now : firstShown() + length / zoom / 2);
}

function showStates() {
  const entries = [];
  for (const lane of root.querySelectorAll(".lane:not(.axis)")) {
    const name = lane.firstElementChild.firstChild.textContent;
    const bars = [...lane.querySelectorAll(".row .bar")].filter(({ dataset }) => dataset.start <= now && now <= dataset.end);
    const states = bars.map((bar) => make("dd", bar.title || bar.textContent, `line ${bar.classList[1]}`));
    if (lane.dataset.rates) states.push(make("dd", `${JSON.parse(lane.dataset.rates)[Math.floor(now)] ?? 0} in this second`, "line"));
    if (states.length) entries.push(make("dt", name), ...states);
  }
  one(".states").replaceChildren(...entries);
}

function choose(time, line = null) {
  now = clamp(Math.round(time * 1000) / 1000, began, began + length);
  one(".now").textContent = `At ${clock(now, 12)} UTC`;
  one(".cursor").style.left = share(now - began);
  if (now < firstShown() || now > firstShown() + length / zoom) zoomTo(zoom, now);
  showStates();
  const shown = lines.filter((each) => !each.hidden);
  const next = line ?? shown.find((each) => each.dataset.time >= now) ?? shown.at(-1);
  one(".chosen")?.classList.remove("chosen");
  next?.classList.add("chosen");
  if (!next || line) return;
  // A section has its true height only once it is drawn.
  for (const section of journal.children) {
    const isNear = [section, section.nextElementSibling, section.previousElementSibling].includes(next.parentElement);
    section.style.contentVisibility = isNear ? "visible" : "";
  }
  // Not scrollIntoView, which would also move the report around this page.
  journal.scrollTop += next.getBoundingClientRect().top - journal.getBoundingClientRect().top - journal.clientHeight / 2;
}

function filter() {
  const wanted = search.value.toLowerCase();
  for (const line of lines) {
    const isFromSource = !source.value || line.firstElementChild.textContent === source.value;
    line.hidden = !(isFromSource && line.textContent.toLowerCase().includes(wanted));
  }
  journal.classList.toggle("filtered", Boolean(wanted || source.value));
  choose(now);
}

chart.addEventListener("pointerdown", (event) => {
  if (event.button || !event.target.closest(".track")) return;
  pressed = { x: event.clientX, time: timeAt(event), target: event.target };
  chart.setPointerCapture(event.pointerId);
});
chart.addEventListener("pointermove", (event) => {
  if (!pressed) return;
  const [start, end] = [pressed.time, timeAt(event)].sort((a, b) => a - b);
  Object.assign(one(".stretch").style, { left: share(start - began), width: share(end - start) });
});
chart.addEventListener("pointerup", (event) => {
  if (!pressed) return;
  const time = timeAt(event), caption = pressed.target.closest(".caption");
  // A short bar is drawn wider than it lasts, so a click on it goes to its own time.
  const bar = (caption?.previousElementSibling.firstElementChild ?? pressed.target.closest(".bar"))?.dataset;
  if (Math.abs(event.clientX - pressed.x) > 5) {
    zoomTo(length / Math.abs(time - pressed.time), (time + pressed.time) / 2);
    choose(clamp(now, Math.min(time, pressed.time), Math.max(time, pressed.time)));
  } else choose(bar ? clamp(caption ? began : time, Number(bar.start), Number(bar.end)) : time);
});
chart.addEventListener("lostpointercapture", () => {
  pressed = null;
  one(".stretch").style.width = 0;
});
chart.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  const time = timeAt(event);
  zoomTo(zoom * Math.exp(-event.deltaY / 200), time, ((time - firstShown()) * zoom) / length);
}, { passive: false });
chart.addEventListener("keydown", (event) => {
  const stride = length / zoom / 100;
  const actions = { ArrowLeft: () => choose(now - stride), ArrowRight: () => choose(now + stride), "+": () => zoomBy(2), "-": () => zoomBy(0.5) };
  if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  actions[event.key]();
});
chart.addEventListener("scroll", drawAxis);
new ResizeObserver(() => {
  drawAxis();
  parent.postMessage({ timelineHeight: document.documentElement.offsetHeight + 1 }, "*"); // for a frame in Allure
}).observe(root);
one(".zoom-in").addEventListener("click", () => zoomBy(2));
one(".zoom-out").addEventListener("click", () => zoomBy(0.5));
one(".zoom-off").addEventListener("click", () => zoomTo(1, now));
journal.addEventListener("click", ({ target }) => {
  const line = target.closest(".line");
  if (line) choose(Number(line.dataset.time), line);
});
source.append(...[...new Set(lines.map((line) => line.firstElementChild.textContent))].sort().map((name) => Object.assign(make("option", name), { value: name })));
source.addEventListener("change", filter);
search.addEventListener("input", filter);
drawAxis();
choose(Number(root.dataset.focus));
