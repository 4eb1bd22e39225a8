// The concept explorer. Users' text enters the page only as text nodes.
(() => {
  const { concepts, totals, colours } = JSON.parse(document.getElementById("graph").textContent);
  const [map, card, search, legend] = ["map", "card", "search", "legend"].map((id) => document.getElementById(id));
  const WIDTH = 660, GOLDEN_ANGLE = 2.399963, MAX_FAINT_EDGES = 400, MAX_NEIGHBOURS = 8, MAX_LEGEND = 12;
  const SVG_TAGS = new Set(["svg", "g", "circle", "path", "text", "title"]);
  // The best action decides both colour and shape, so that neither is needed alone.
  const SHAPES = [
    "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0", "M-.85-.85h1.7v1.7h-1.7z", "M0-1.15L1.1.85h-2.2z",
    "M0-1.2L1.2 0 0 1.2-1.2 0z", "M0 1.15L1.1-.85h-2.2z",
  ];

  function make(tag, attributes = {}, ...children) {
    const element = SVG_TAGS.has(tag) ? document.createElementNS(map.namespaceURI, tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }
  const amount = (value) => value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
  const shorten = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);
  const bestAction = (concept) => concept.answer?.lean ?? concept.q[0]?.[0] ?? "none";

  const byId = new Map(concepts.map((concept) => [concept.id, concept]));
  const pools = new Map(totals.map(([task, total]) => [task, { total, members: [] }]));
  for (const concept of concepts) concept.links = [];
  for (const concept of concepts.sort((a, b) => b.importance - a.importance)) {
    if (!pools.has(concept.task)) pools.set(concept.task, { members: [] });
    pools.get(concept.task).members.push(concept);
    for (const [id, kind, action] of concept.edges) {
      concept.links.push({ other: byId.get(id), kind, action, side: 1 });
      if (id !== concept.id) byId.get(id).links.push({ other: concept, kind, action, side: -1 });
    }
  }
  for (const [task, pool] of pools) if (!pool.members.length) pools.delete(task);
  for (const pool of pools.values()) pool.actions = [...new Set(pool.members.flatMap((c) => (c.answer ? [c.answer.lean] : c.q.map(([action]) => action))))].sort();
  const styleOf = (task, action) => Math.max(0, pools.get(task).actions.indexOf(action));

  function mark(style, x, y, radius) {
    return make("path", {
      d: SHAPES[style % SHAPES.length], fill: colours[style % colours.length],
      transform: `translate(${x} ${y}) scale(${radius})`, "vector-effect": "non-scaling-stroke",
    });
  }

  function node(concept, x, y, radius) {
    const element = mark(styleOf(concept.task, bestAction(concept)), x, y, radius);
    element.classList.add("node");
    element.dataset.id = concept.id;
    element.append(make("title", {}, `#${concept.id}: ${concept.conditions.join(", ")} → ${bestAction(concept)}`));
    element.addEventListener("click", () => choose(concept));
    return element;
  }

  function edge(a, b, kind) {
    const [x, y] = [(a.x + b.x) / 2 + (b.y - a.y) / 6, (a.y + b.y) / 2 - (b.x - a.x) / 6];
    return make("path", { class: kind, d: `M${a.x} ${a.y}Q${x} ${y} ${b.x} ${b.y}` });
  }

  // One pool for each task, in a grid; within it, a sunflower spiral from the most important concept outwards.
  function drawMap() {
    const columns = Math.min(pools.size, Math.ceil(Math.sqrt(pools.size * 1.4)));
    const cell = Math.min(WIDTH / columns, 420), radius = cell / 2 - 8, height = cell + 36;
    const backdrop = make("g"), nodes = make("g");
    [...pools].forEach(([task, { members, total }], index) => {
      const x = (WIDTH / columns) * ((index % columns) + 0.5), top = height * Math.floor(index / columns), y = top + 34 + radius;
      const count = members.length < total ? `${amount(members.length)} of ${amount(total)}` : amount(members.length);
      backdrop.append(
        make("circle", { class: "pool", cx: x, cy: y, r: radius }),
        make("text", { class: "name", x, y: top + 13 }, shorten(task, Math.floor(cell / 7))),
        make("text", { class: "quiet", x, y: top + 27 }, count),
      );
      const spacing = radius / (Math.sqrt(members.length) + 1);
      members.forEach((concept, rank) => {
        const distance = members.length > 1 ? spacing * Math.sqrt(rank + 0.5) : 0;
        concept.x = x + distance * Math.cos(rank * GOLDEN_ANGLE);
        concept.y = y + distance * Math.sin(rank * GOLDEN_ANGLE);
        nodes.append((concept.node = node(concept, concept.x, concept.y, Math.min(11, spacing * 0.6))));
      });
    });
    const edges = concepts.flatMap((concept) => concept.edges.map(([id]) => [concept, byId.get(id)]));
    if (edges.length <= MAX_FAINT_EDGES) backdrop.append(...edges.map(([a, b]) => edge(a, b, "edge")));
    map.setAttribute("viewBox", `0 0 ${WIDTH} ${height * Math.ceil(pools.size / columns)}`);
    map.append(backdrop, nodes, lit);
  }

  // Edges come in from the left and go out to the right.
  function neighbourhood(concept) {
    const sides = [-1, 1].map((side) => concept.links.filter((link) => link.side === side).slice(0, MAX_NEIGHBOURS));
    const rows = Math.max(...sides.map((links) => links.length)), middle = rows * 17;
    const picture = make("svg", { viewBox: `0 0 330 ${rows * 34}` });
    sides.forEach((links) => links.forEach(({ other, kind, action, side }, index) => {
      const x = 165 + side * 62, y = middle + 34 * (index - (links.length - 1) / 2);
      const element = node(other, x, y, 9);
      element.setAttribute("tabindex", 0);
      element.addEventListener("keydown", (event) => event.key === "Enter" && choose(other));
      picture.append(
        make("path", { class: "edge lit", d: `M165 ${middle}C${165 + side * 30} ${middle} ${x - side * 30} ${y} ${x} ${y}` }),
        element,
        make("text", { x: x + side * 56, y: y - 1 }, other === concept ? "itself" : `#${other.id}`),
        make("text", { class: "quiet", x: x + side * 56, y: y + 11 }, shorten(action ? `by ${action}` : kind, 16)),
      );
    }));
    picture.append(mark(styleOf(concept.task, bestAction(concept)), 165, middle, 11));
    return part("Edges, from left to right", rows ? [picture] : [], concept.links.length - sides.flat().length);
  }

  function values(concept) {
    const low = Math.min(0, ...concept.q.map(([, value]) => value)), span = Math.max(0, concept.q[0][1]) - low || 1;
    return make("div", { class: "values" }, ...concept.q.flatMap(([action, value]) => {
      const colour = colours[styleOf(concept.task, action) % colours.length];
      const place = `margin-left:${(100 * (Math.min(value, 0) - low)) / span}%;width:${(100 * Math.abs(value)) / span}%`;
      return [make("span", {}, action), make("i", { style: `${place};background:${colour}` }), make("span", {}, String(value))];
    }));
  }

  // Each number's track is its range, and its bar runs from zero, or from the bound nearest to that.
  function continuous(concept) {
    const { numbers, slopes, value, totals } = concept.answer;
    const colour = colours[styleOf(concept.task, bestAction(concept)) % colours.length];
    const bars = numbers.flatMap(([name, number, low, high]) => {
      const [from, to] = [0, number].map((x) => (100 * (Math.min(Math.max(x, low), high) - low)) / (high - low || 1));
      const bar = make("i", { style: `margin-left:${Math.min(from, to)}%;width:${Math.abs(to - from)}%;background:${colour}` });
      return [make("span", {}, name), make("span", { class: "range", title: `from ${low} to ${high}` }, bar), make("span", {}, String(number))];
    });
    const steepest = slopes.map(([name, sensor, slope]) => make("p", {}, make("code", {}, `${name} ${slope > 0 ? "+" : ""}${slope} per ${sensor}`)));
    return [
      ...part("It does, within each range", [make("div", { class: "values numbers" }, ...bars)], totals.numbers - numbers.length),
      ...part("Its strongest slopes", steepest, totals.slopes - slopes.length),
      ...part("It expects a return of", value === null ? [] : [make("p", {}, amount(value))]),
    ];
  }

  function part(title, content, hidden) {
    const more = hidden > 0 ? [make("p", { class: "quiet" }, `and ${amount(hidden)} more`)] : [];
    return content.length ? [make("h4", {}, title), ...content, ...more] : [];
  }

  function choose(concept) {
    chosen?.node.classList.remove("chosen");
    (chosen = concept).node.classList.add("chosen");
    lit.replaceChildren(...concept.links.slice(0, MAX_FAINT_EDGES).map(({ other }) => edge(concept, other, "edge lit")));
    const { actions } = pools.get(concept.task), { conditions, q, history, totals } = concept;
    legend.replaceChildren(`${concept.answer ? "Most marked" : "Best"} action in ${concept.task}:`, ...actions.slice(0, MAX_LEGEND).flatMap(
      (action, style) => [make("svg", { viewBox: "-1.3 -1.3 2.6 2.6" }, mark(style, 0, 0, 1)), action]));
    const surprise = concept.surprise === null ? "" : `, from a surprise of ${amount(concept.surprise)}`;
    card.replaceChildren(
      make("h3", {}, `Concept #${concept.id}`),
      make("p", { class: "quiet" }, `${concept.kind}, importance ${amount(concept.importance)}`),
      make("p", {}, "Born in ", make("b", {}, concept.task), ` at stage ${concept.stage}, step ${amount(concept.step)}${surprise}.`),
      ...part("When", conditions.map((text) => make("p", {}, make("code", {}, text))), totals.conditions - conditions.length),
      ...part(concept.kind === "conjunctive" ? "It adds to the expected return" : "It expects a return of", q.length ? [values(concept)] : [], totals.q - q.length),
      ...(concept.answer ? continuous(concept) : []),
      ...neighbourhood(concept),
      ...part("History", history.map(([task, events]) => make("p", {}, make("b", {}, task), ": " + events.join(", "))), totals.history - history.length),
    );
  }

  function matches(concept) {
    const text = [concept.task, concept.kind, bestAction(concept), ...concept.conditions].join("\n").toLowerCase();
    const wanted = search.value.trim().toLowerCase();
    return /^#?\d+$/.test(wanted) ? concept.id === Number(wanted.replace("#", "")) : wanted.split(/\s+/).every((word) => text.includes(word));
  }

  search.addEventListener("input", () => {
    for (const concept of concepts) concept.node.classList.toggle("faded", !matches(concept));
    const first = concepts.find(matches);
    if (first) choose(first);
  });
  search.addEventListener("keydown", (event) => {
    const found = concepts.filter(matches);
    if (event.key === "Enter" && found.length) choose(found[(found.indexOf(chosen) + 1) % found.length]);
  });

  const lit = make("g");
  let chosen = null;
  drawMap();
  choose(concepts.find((concept) => concept.links.some(({ other }) => other !== concept)) ?? concepts[0]);
})();
