<template>
  <div class="la-map-frame" :data-step="drawnStep" :data-dense="dense">
    <div v-if="c" class="la-row la-clock">
      <b>{{ c.clock }}</b>
      <span v-if="town" class="la-quiet">{{ town.name }} · day {{ c.day }}</span>
      <span v-if="c.world" class="la-chip">the {{ c.world }}</span>
      <template v-if="town">
        <span v-for="[name, news] in c.policies" class="la-chip la-policy-chip" :title="name + ': ' + news">{{ name }}</span>
        <span v-if="!c.policies.length" class="la-chip">no policy</span>
      </template>
    </div>
    <div class="la-map-window">
      <div ref="area" class="la-map-area" :class="{ 'la-pointing': hover, 'la-drawing': c && c.drawing }" @pointerdown="press" @pointermove="move"
           @pointerup="release" @pointerleave="hover = null" @wheel.prevent="wheel">
        <canvas ref="ground" class="la-ground"></canvas>
        <canvas ref="people" class="la-people" role="img" aria-label="Map of the agents"></canvas>
        <div v-if="hover" class="la-tip" :style="{ left: hover.x + 'px', top: hover.y + 'px' }">{{ hover.text }}</div>
        <div v-if="dense" class="la-hint">Discs count the agents there. Zoom in for single ones.</div>
        <div v-if="town && ruler" class="la-ruler" :style="{ width: ruler.pixels + 'px' }">{{ ruler.text }}</div>
        <div v-if="town" class="la-credit" :title="town.credit">{{ town.credit.replace(/:?\s*https?:\S+/g, "") }} {{ c.tilesCredit }}</div>
      </div>
      <div v-if="c" class="la-zoom">
        <button aria-label="Zoom in" title="Zoom in" @click="zoom(1.6)"><v-icon small>mdi-plus</v-icon></button>
        <button aria-label="Zoom out" title="Zoom out" @click="zoom(1 / 1.6)"><v-icon small>mdi-minus</v-icon></button>
        <button aria-label="Show all" title="Show all" @click="fit"><v-icon small>mdi-arrow-expand-all</v-icon></button>
      </div>
    </div>
    <div v-if="c" class="la-legend">
      <p>
        <label><b>Colour by</b>
          <select :value="c.colour" aria-label="Colour by" @change="pickFromMenu('colour', $event.target.value)">
            <option v-for="way in c.ways" :value="way">{{ way.replaceAll("_", " ") }}</option>
          </select></label>
        <button v-for="[name, colour, count] in c.groups" v-if="count || name !== 'no choice yet'" :class="{ 'la-off': hidden[name] }" title="Show or hide" @click="toggle(name)">
          <i class="la-dot" :style="{ background: colour }"></i>{{ name.replaceAll("_", " ") }} <span class="la-quiet">{{ count.toLocaleString("en") }}</span>
        </button>
      </p>
      <p v-if="town">
        <label><b>Shade areas by</b>
          <select :value="c.shade" aria-label="Shade areas by" @change="pickFromMenu('shade', $event.target.value)">
            <option value="">nothing</option>
            <option v-for="name in c.measures" :value="name">{{ name.replaceAll("_", " ") }}</option>
          </select></label>
        <span v-if="range" class="la-scale">{{ short(range[0]) }} <i></i> {{ short(range[1]) }}</span>
        <button v-for="layer in c.layers" :class="{ 'la-off': hidden[layer.name] }" title="Show or hide" @click="toggle(layer.name)">
          <i v-if="layer.bands" class="la-dot la-glow" :style="{ background: layer.colour }"></i>
          <i v-else class="la-cross" :style="{ color: layer.colour }">✕</i>{{ layer.name }}
          <span v-if="layer.places" class="la-quiet">{{ layer.places.length }}</span>
        </button>
      </p>
      <p v-if="town">
        <b>Places</b>
        <span v-for="[name, colour] in town.kinds"><i class="la-square" :style="{ background: colour }"></i>{{ name }}</span>
        <span><i class="la-square la-shut"></i>closed</span>
        <span v-if="closedHomes.length"><i class="la-square la-shut-home"></i>closed home <span class="la-quiet">{{ closedHomes.length }}</span></span>
        <span v-if="c.closedStreets.length"><i class="la-stroke la-shut-street"></i>closed street</span>
      </p>
    </div>
  </div>
</template>

<script>
// Two canvases: the ground is drawn again only when the view or the closures change, and the people every frame.
const THEMES = {
  light: { paper: "#f8f7f3", streets: ["#e2dfd8", "#cfccc4", "#b5b1a7"], shut: "#d5d7db", ink: "#1c2630", rim: "#fff", idle: "#414c57", shade: "#6a3fb5", zone: "#b84a00", closed: "#b3261e", places: 0.38 },
  dark: { paper: "#1b2026", streets: ["#282e35", "#39414a", "#505a65"], shut: "#3a4048", ink: "#eef1f4", rim: "#11151a", idle: "#aeb9c4", shade: "#b995ff", zone: "#ffab70", closed: "#ff9088", places: 0.26 },
};
const GOLDEN_ANGLE = 2.399963;
// With more agents than this in view they cannot be told apart, so those in each cell of so many pixels make one disc.
const MOST_DOTS = 8000, CELL = 9;

function unpacked(base64, Kind) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Kind(bytes.buffer);
}

function trace(path, line, closed) {
  path.moveTo(line[0], line[1]);
  for (let i = 2; i < line.length; i += 2) path.lineTo(line[i], line[i + 1]);
  // Not closePath, whose cost in Chromium grows with the length of the path so far.
  if (closed) path.lineTo(line[0], line[1]);
  return path;
}

function pathOf(lines, closed) {
  return lines.reduce((path, line) => trace(path, line, closed), new Path2D());
}

function encloses(rings, x, y) {
  let inside = false;
  for (const r of rings)
    for (let i = 0, j = r.length - 2; i < r.length; j = i, i += 2)
      if (r[i + 1] > y !== r[j + 1] > y && x < r[i] + ((r[j] - r[i]) * (y - r[i + 1])) / (r[j + 1] - r[i + 1])) inside = !inside;
  return inside;
}

function sprite(colour, radius, rim) {
  const canvas = document.createElement("canvas"), ratio = 2 * devicePixelRatio, half = radius + 1;
  canvas.width = canvas.height = Math.ceil(2 * half * ratio);
  const pen = canvas.getContext("2d");
  pen.arc(canvas.width / 2, canvas.width / 2, radius * ratio, 0, 7);
  Object.assign(pen, { fillStyle: colour, strokeStyle: rim, lineWidth: Math.min(1, radius / 4) * ratio });
  pen.fill();
  pen.stroke();
  return { canvas, size: canvas.width / ratio };
}

module.exports = {
  data: () => ({ hidden: {}, hover: null, ruler: null, drawnStep: null, dense: false }),
  computed: {
    c() { return Object.freeze(JSON.parse(this.content)); },
    town() { return this.c && this.ground; },
    ground() { return Object.freeze(JSON.parse(this.scene)); },
    theme() { return THEMES[this.$vuetify.theme.dark ? "dark" : "light"]; },
    colourKey() { return this.c && this.c.colour; },
    closedKey() { return this.town ? [this.c.closed, this.c.closedStreets].join() : ""; },
    closedHomes() { return this.c.closed.filter((row) => this.town.kind[row] === 0); },
    colours() { return this.c.groups.map(([, colour]) => (colour.startsWith("var(") ? this.theme.idle : colour)); },
    range() {
      const values = (this.c.shading || []).filter((value) => value !== null);
      return values.length ? [Math.min(...values), Math.max(...values)] : null;
    },
    // Not reactive, or Vue would watch every number.
    own: () => ({ view: null, people: null, dots: [], tiles: new Map(), arrived: 0 }),
    shapes() {
      const town = this.ground;
      if (!town) return null;
      const rows = town.kinds.map(() => []);
      town.kind.forEach((kind, row) => rows[kind].push(row));
      return { rows, kinds: rows.map((some) => pathOf(some.flatMap((row) => town.outlines[row]), true)),
               streets: town.streets.map((lines) => pathOf(lines)), outside: new Set(town.outside) };
    },
  },
  watch: {
    c() { this.arrive(); },
    // A town that has only gained places keeps its view.
    ground(now, before) {
      if (now?.name !== before?.name) this.own.view = null;
      this.arrive();
      this.drawGround();
    },
    closedKey() { this.drawGround(); },
    theme() { this.redraw(); },
    colourKey() { this.hidden = {}; },
  },
  mounted() {
    this.own.watcher = new ResizeObserver(() => (this.own.moved && this.own.view ? this.redraw() : this.fit()));
    this.own.watcher.observe(this.$refs.area);
    this.arrive();
  },
  destroyed() { this.own.watcher.disconnect(); },
  methods: {
    // The status bar remembers the menus, but it hears after the map does, and a reload can come between.
    pickFromMenu(menu, to) {
      const looking = JSON.parse(sessionStorage.getItem("llmabm looking")) || { selected: null, tab: "Inspect", menus: {} };
      looking.menus[menu] = to;
      sessionStorage.setItem("llmabm looking", JSON.stringify(looking));
      this.send({ menu, to });
    },
    short: (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 }),
    size() { return this.$refs.area ? [this.$refs.area.clientWidth, this.$refs.area.clientHeight] : [0, 0]; },
    screen(x, y) {
      const view = this.own.view, [width, height] = this.own.size;
      return [width / 2 + (x - view.x) * view.scale, height / 2 - (y - view.y) * view.scale];
    },
    world(left, top) {
      const view = this.own.view, [width, height] = this.own.size;
      return [view.x + (left - width / 2) / view.scale, view.y - (top - height / 2) / view.scale];
    },
    spot(row) { return this.screen(this.town.xy[2 * row], this.town.xy[2 * row + 1]); },
    fit() {
      const [width, height] = this.size();
      if (!this.c || !width || !height) return;
      const [x0, y0, x1, y1] = this.town ? this.town.bounds : this.own.bounds;
      const scale = Math.min((width - 150) / (x1 - x0 || 100), (height - (this.town ? 24 : 40)) / (y1 - y0 || 100));
      Object.assign(this.own, { view: { x: (x0 + x1) / 2 + (this.town ? 30 / scale : 0), y: (y0 + y1) / 2, scale }, fitted: scale, moved: false });
      this.redraw();
    },
    arrive() {
      const c = this.c, own = this.own, now = performance.now();
      if (!c || Boolean(c.place) !== Boolean(this.town)) return;
      this.hover = null;
      const group = unpacked(c.group, Uint8Array), count = group.length, before = own.people;
      const [xy, spots] = c.place ? [this.town.xy, unpacked(c.place, Int32Array)] : [unpacked(c.xy, Float64Array), null];
      const x = new Float64Array(count), y = new Float64Array(count), rank = new Uint32Array(count), crowds = spots ? new Uint32Array(xy.length / 2) : {};
      const quiet = c.groups.map(([, colour]) => colour.startsWith("var(") && Boolean(spots));
      // Those of note are in the middle of their crowd.
      for (const turn of [false, true])
        for (let i = 0; i < count; i++) {
          if (quiet[group[i]] !== turn) continue;
          const at = spots ? spots[i] : i, key = spots ? at : `${xy[2 * at]} ${xy[2 * at + 1]}`;
          x[i] = xy[2 * at];
          y[i] = xy[2 * at + 1];
          crowds[key] = (rank[i] = crowds[key] || 0) + 1;
        }
      const ids = typeof c.ids === "number" ? null : unpacked(c.ids, Float64Array);
      const from = !before || before.key !== c.ids || before.count !== count ? null : own.step === c.step ? before.from : { ...before, from: null };
      own.people = { key: c.ids, count, x, y, rank, group, quiet, spots, crowds, from, id: (i) => (ids ? ids[i] : c.ids + i) };
      const glide = own.step === c.step - 1 && !matchMedia("(prefers-reduced-motion: reduce)").matches;
      if (own.step !== c.step) Object.assign(own, { glide: glide ? Math.min(350, 0.7 * (now - own.arrived)) : 0, arrived: now, step: c.step });
      if (!this.town) {
        // A space's extent is only known from its agents, so the view grows to hold them and never shrinks.
        const old = own.bounds, grow = c.spatial && old && c.step > 0;
        own.bounds = c.bounds.map((edge, i) => (grow ? (i < 2 ? Math.min : Math.max)(edge, old[i]) : edge));
        if (!own.moved && String(old) !== String(own.bounds)) own.view = null;
      }
      if (own.view) this.schedule(); else this.fit();
    },
    pen(canvas) {
      const [width, height] = (this.own.size = this.size()), ratio = devicePixelRatio;
      if (canvas.width !== Math.round(width * ratio) || canvas.height !== Math.round(height * ratio))
        Object.assign(canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
      const pen = canvas.getContext("2d");
      pen.setTransform(ratio, 0, 0, ratio, 0, 0);
      pen.clearRect(0, 0, width, height);
      return Object.assign(pen, { lineJoin: "round", lineCap: "butt", globalAlpha: 1 });
    },
    inMetres(pen, draw) {
      const scale = this.own.view.scale;
      pen.save();
      pen.transform(scale, 0, 0, -scale, ...this.screen(0, 0));
      draw(1 / scale);
      pen.restore();
    },
    redraw() { this.drawGround(); this.schedule(); },
    schedule() {
      if (!this.own.waiting) this.own.waiting = requestAnimationFrame(() => { this.own.waiting = 0; this.drawPeople(); });
    },
    drawGround() {
      const { own, town, theme, shapes } = this, canvas = this.$refs.ground;
      if (!own.view || !canvas) return;
      const pen = this.pen(canvas);
      canvas.style.transform = "";
      this.$refs.area.style.background = theme.paper;
      own.drawn = { ...own.view };
      if (!town) return;
      const closed = new Set(this.c.closed);
      if (this.c.tiles) this.drawTiles(pen);
      this.inMetres(pen, (pixel) => {
        const fill = (kind) => { Object.assign(pen, { fillStyle: town.kinds[kind][1], globalAlpha: kind ? theme.places : 2 * theme.places }).fill(shapes.kinds[kind]); };
        const park = town.kinds.findIndex(([name]) => name === "park");
        fill(park);
        pen.globalAlpha = 1;
        if (!this.c.tiles)
          shapes.streets.forEach((path, rank) => {
            const lineWidth = Math.max((0.6 + 0.4 * rank) * pixel, 1 + 2 * rank);
            Object.assign(pen, { strokeStyle: theme.streets[rank], lineWidth, lineJoin: "bevel" }).stroke(path);
          });
        town.kinds.forEach((_, kind) => kind === park || fill(kind));
        const shut = pathOf([...closed].flatMap((row) => town.outlines[row]), true);
        Object.assign(pen, { globalAlpha: 1, fillStyle: theme.shut, strokeStyle: theme.ink, lineWidth: 0.7 * pixel }).fill(shut);
        pen.stroke(shut);
        Object.assign(pen, { fillStyle: theme.closed }).fill(pathOf(this.closedHomes.flatMap((row) => town.outlines[row]), true));
        pen.setLineDash([4 * pixel, 2 * pixel]);
        Object.assign(pen, { strokeStyle: theme.closed, lineWidth: Math.max(1.3 * pixel, 3) }).stroke(pathOf(this.c.closedStreets));
      });
      town.outlines.forEach((rings, row) => {
        if (rings.length || town.added.includes(row)) return;
        const [x, y] = this.spot(row), outside = shapes.outside.has(row), half = outside ? 6 : this.radius() + 0.5;
        const square = outside ? [x - half, y, x, y - half, x + half, y, x, y + half] : [x - half, y - half, x + half, y - half, x + half, y + half, x - half, y + half];
        const path = pathOf([square], true), shut = closed.has(row);
        Object.assign(pen, { fillStyle: shut ? (town.kind[row] ? theme.shut : theme.closed) : town.kinds[town.kind[row]][1], globalAlpha: shut || outside ? 1 : theme.places }).fill(path);
        if (shut) Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 0.7 }).stroke(path);
      });
      const room = 110 / own.view.scale, power = 10 ** Math.floor(Math.log10(room));
      const metres = [5, 2, 1].map((step) => step * power).find((length) => length <= room);
      this.ruler = { pixels: metres * own.view.scale, text: metres >= 1000 ? `${metres / 1000} km` : `${metres} m` };
    },
    drawTiles(pen) {
      const [equator, east, north] = this.town.world, { view, tiles, size } = this.own;
      const z = Math.max(0, Math.min(19, Math.round(Math.log2((equator * view.scale) / 256)))), side = equator / 2 ** z;
      const tileOf = ([x, y]) => [(x + east + equator / 2) / side, (equator / 2 - y - north) / side].map(Math.floor);
      const [x0, y0] = tileOf(this.world(0, 0)), [x1, y1] = tileOf(this.world(...size));
      if (tiles.size > 300) tiles.clear();
      pen.globalAlpha = 0.55;
      for (let x = x0; x <= x1; x++)
        for (let y = y0; y <= y1; y++) {
          const url = this.c.tiles.replace("{z}", z).replace("{x}", x).replace("{y}", y);
          if (!tiles.has(url)) tiles.set(url, Object.assign(new Image(), { onload: () => this.settle(), src: url }));
          const corner = this.screen(x * side - east - equator / 2, equator / 2 - y * side - north);
          if (tiles.get(url).naturalWidth) pen.drawImage(tiles.get(url), ...corner, side * view.scale, side * view.scale);
        }
    },
    radius() {
      const scale = this.own.view.scale;
      if (!this.town) return Math.min(14, Math.max(1.5, this.c.dot * scale));
      const crowding = Math.max(1, (Math.min(this.own.people.count, MOST_DOTS) / 600) ** 0.18);
      return Math.min(6, Math.max(1.7, (4.8 * scale ** 0.4) / crowding));
    },
    drawPeople() {
      const { c, own, theme } = this;
      if (!c || !own.view || !own.people || !this.$refs.people) return;
      const pen = this.pen(this.$refs.people), radius = this.radius(), layers = c.layers.filter((layer) => !this.hidden[layer.name]);
      const done = own.glide ? Math.min(1, (performance.now() - own.arrived) / own.glide) : 1, eased = done * (2 - done);
      this.inMetres(pen, (pixel) => {
        if (this.town) this.drawAreas(pen, pixel);
        for (const layer of layers)
          for (const band of layer.bands || []) {
            const path = pathOf(band, true);
            Object.assign(pen, { fillStyle: layer.colour, strokeStyle: layer.colour, lineWidth: pixel, globalAlpha: 0.14 }).fill(path, "evenodd");
            Object.assign(pen, { globalAlpha: 0.45 }).stroke(path);
          }
      });
      const [kind, chosen] = c.selected || [], { people } = own, visible = this.inView();
      own.dots = [];
      if ((this.dense = visible.length > MOST_DOTS)) this.drawDensity(pen, visible); else this.drawDots(pen, visible, radius, eased);
      let selected = kind === "place" && this.town && chosen < this.town.kind.length ? this.spot(chosen) : null;
      if (c.selectedRow !== null) selected = own.dots.find((dot) => dot.id === chosen)?.at || this.screen(people.x[c.selectedRow], people.y[c.selectedRow]);
      pen.globalAlpha = 1;
      const outlined = (path, strokeStyle, lineWidth) => {
        Object.assign(pen, { strokeStyle: theme.paper, lineWidth: lineWidth + 2, lineCap: "round" }).stroke(path);
        Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
      };
      for (const layer of layers) {
        const arm = Math.max(3, radius + 1), crosses = (layer.places || []).map(this.spot);
        outlined(pathOf(crosses.flatMap(([x, y]) => [[x - arm, y - arm, x + arm, y + arm], [x - arm, y + arm, x + arm, y - arm]])), layer.colour, 1.7);
      }
      if (selected) {
        const rings = new Path2D(), ring = ([x, y], r) => { rings.moveTo(x + r, y); rings.arc(x, y, r, 0, 7); };
        const stops = (c.trail || []).map(this.spot);
        pen.setLineDash([3, 4]);
        // Every trip starts from home.
        Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 0.8 }).stroke(pathOf(stops.slice(1).map((stop) => [...stops[0], ...stop])));
        pen.setLineDash([]);
        stops.forEach((stop) => ring(stop, 3));
        ring(selected, radius + 6);
        outlined(rings, theme.ink, 2);
      }
      Object.assign(pen, { fillStyle: theme.ink, font: "500 14px Roboto, sans-serif", textAlign: "center" });
      if (this.town) this.labelOutside(pen);
      if (this.town) this.markAdded(pen);
      for (const [text, x, y] of c.labels || []) pen.fillText(text.length > 32 ? text.slice(0, 31) + "…" : text, ...this.screen(x, y), 95 * own.view.scale);
      if (done < 1 && !this.dense) this.schedule(); else this.drawnStep = c.step;
    },
    drawAreas(pen, pixel) {
      const { c, town, theme, range } = this;
      Object.assign(pen, { fillStyle: theme.shade, strokeStyle: theme.shade, lineWidth: pixel });
      (range ? c.shading : []).forEach((value, n) => {
        if (value === null) return;
        const path = pathOf(town.areas[n], true);
        Object.assign(pen, { globalAlpha: 0.03 + (0.55 * (value - range[0])) / (range[1] - range[0] || 1) }).fill(path, "evenodd");
        Object.assign(pen, { globalAlpha: 0.3 }).stroke(path);
      });
      Object.assign(pen, { fillStyle: theme.zone, strokeStyle: theme.zone, lineWidth: 1.5 * pixel });
      for (const rings of [...c.zones, ...(c.outline.length ? [[c.outline.flat()]] : [])]) {
        Object.assign(pen, { globalAlpha: 0.09 }).fill(pathOf(rings, true), "evenodd");
        Object.assign(pen, { globalAlpha: 0.9 }).stroke(pathOf(rings, true));
      }
      for (const [x, y] of c.outline) pen.fillRect(x - 3 * pixel, y - 3 * pixel, 6 * pixel, 6 * pixel);
    },
    inView() {
      const { count, x, y, group } = this.own.people, [width, height] = this.own.size, visible = new Uint32Array(count);
      const [west, north] = this.world(-40, -40), [east, south] = this.world(width + 40, height + 40), off = this.c.groups.map(([name]) => this.hidden[name]);
      let found = 0;
      for (let i = 0; i < count; i++) if (x[i] >= west && x[i] <= east && y[i] >= south && y[i] <= north && !off[group[i]]) visible[found++] = i;
      return visible.subarray(0, found);
    },
    // Agents on one spot spread out in a spiral, so that a crowd looks like one and each can be clicked.
    spiral(people, i, radius) {
      const rank = people.rank[i], [left, top] = this.screen(people.x[i], people.y[i]);
      let gap = radius * (this.town ? 0.9 : 1.3);
      // A large crowd is squeezed, or it would hide its neighbours.
      if (people.spots) gap = Math.min(gap, Math.max(20, 45 * this.own.view.scale) / Math.sqrt(people.crowds[people.spots[i]]));
      const out = rank && gap * Math.sqrt(rank + 1);
      return [left + out * Math.cos(rank * GOLDEN_ANGLE), top + out * Math.sin(rank * GOLDEN_ANGLE)];
    },
    drawDots(pen, visible, radius, eased) {
      const { own, theme, colours } = this, { people } = own;
      const isNew = this.c.groups.map(([name]) => this.c.newKinds?.includes(name));
      const sprites = colours.map((colour, n) => sprite(colour, people.quiet[n] ? 0.7 * radius : isNew[n] ? 1.6 * radius : radius, isNew[n] ? theme.ink : theme.rim));
      for (const quiet of [true, false])
        for (const i of visible) {
          const group = people.group[i];
          if (people.quiet[group] !== quiet) continue;
          let at = this.spiral(people, i, radius);
          if (eased < 1 && people.from) at = this.spiral(people.from, i, radius).map((start, n) => start + (at[n] - start) * eased);
          own.dots.push({ id: people.id(i), group, quiet, at });
          pen.globalAlpha = quiet ? 0.85 : 1;
          // Thousands of specks are drawn far faster as squares, and look the same.
          if (quiet && radius < 2) Object.assign(pen, { fillStyle: theme.idle }).fillRect(at[0] - 0.5 * radius, at[1] - 0.5 * radius, radius, radius);
          else pen.drawImage(sprites[group].canvas, at[0] - sprites[group].size / 2, at[1] - sprites[group].size / 2, sprites[group].size, sprites[group].size);
        }
    },
    // A disc's area is its number of agents, and its slices are their groups.
    drawDensity(pen, visible) {
      const { own, colours } = this, { x, y, group } = own.people, kinds = colours.length, scale = own.view.scale;
      const [left, top] = this.screen(0, 0).map((at) => at + 40), across = Math.ceil((own.size[0] + 80) / CELL) + 1;
      const cells = across * (Math.ceil((own.size[1] + 80) / CELL) + 1), counts = new Uint32Array(cells * kinds), sums = new Float64Array(3 * cells);
      for (const i of visible) {
        const a = left + x[i] * scale, b = top - y[i] * scale, cell = Math.floor(b / CELL) * across + Math.floor(a / CELL);
        counts[cell * kinds + group[i]]++;
        sums[3 * cell]++;
        sums[3 * cell + 1] += a - 40;
        sums[3 * cell + 2] += b - 40;
      }
      const filled = [...Array(cells).keys()].filter((cell) => sums[3 * cell]), paths = colours.map(() => new Path2D());
      const full = visible.length / filled.length * 3;
      own.discs = filled.map((cell) => {
        const total = sums[3 * cell], at = [sums[3 * cell + 1] / total, sums[3 * cell + 2] / total];
        const radius = Math.min(this.town ? 20 : 60, Math.max(0.8, 0.6 * CELL * Math.sqrt(total / full) * (this.town ? 1 : 20 / Math.sqrt(filled.length + 3))));
        for (let kind = 0, turn = 0; kind < kinds; kind++) {
          const share = counts[cell * kinds + kind] / total;
          if (!share) continue;
          paths[kind].moveTo(...at);
          paths[kind].arc(...at, radius, turn, (turn += 2 * Math.PI * share));
        }
        return { at, total, radius };
      });
      paths.forEach((path, kind) => Object.assign(pen, { fillStyle: colours[kind], globalAlpha: own.people.quiet[kind] ? 0.7 : 1 }).fill(path));
    },
    // A new place stands on the site of an old one, so its sign is above the spot, and above any crowd there.
    sign(row) {
      const [x, y] = this.spot(row);
      return [x, y - 16];
    },
    markAdded(pen) {
      const { town, theme } = this;
      for (const row of town.added) {
        const [x, y] = this.sign(row), [kind, colour] = town.kinds[town.kind[row]];
        const pin = pathOf([[x - 6, y - 6, x + 6, y - 6, x + 6, y + 5, x, y + 14, x - 6, y + 5]], true), shut = this.c.closed.includes(row);
        Object.assign(pen, { fillStyle: shut ? theme.shut : colour, strokeStyle: shut ? colour : theme.paper, lineWidth: 1.5 }).fill(pin);
        pen.stroke(pin);
        if (town.added.length > 12) continue;
        Object.assign(pen, { fillStyle: theme.ink, strokeStyle: theme.paper, lineWidth: 3 }).strokeText(kind, x + 9, y + 3);
        pen.fillText(kind, x + 9, y + 3);
      }
    },
    labelOutside(pen) {
      const { town, theme } = this;
      Object.assign(pen, { font: "11px Roboto, sans-serif", textAlign: "left", strokeStyle: theme.paper, lineWidth: 3 });
      town.outside.forEach((row, n) => {
        const [x, y] = this.spot(row), name = town.kinds[town.kind[row]][0];
        pen.strokeText(name, x + 28, y + 4);
        pen.fillText(name, x + 28, y + 4);
        if (!n) pen.fillText("OUT OF TOWN", x - 8, y - 28);
      });
    },
    // While the view moves, the last picture of the ground is stretched, which costs nothing.
    pan(view) {
      const { drawn } = Object.assign(this.own, { view, moved: true });
      const shift = [(drawn.x - view.x) * view.scale, (view.y - drawn.y) * view.scale];
      this.$refs.ground.style.transform = `translate(${shift[0]}px, ${shift[1]}px) scale(${view.scale / drawn.scale})`;
      this.hover = null;
      this.schedule();
      this.settle();
    },
    settle() {
      clearTimeout(this.own.timer);
      this.own.timer = setTimeout(this.drawGround, 120);
    },
    zoom(factor, around) {
      const { view, fitted, size } = this.own;
      if (!view) return;
      const scale = Math.min(fitted * 200, Math.max(fitted / 4, view.scale * factor)), kept = view.scale / scale;
      const [x, y] = this.world(...(around || [size[0] / 2, size[1] / 2]));
      this.pan({ x: x + (view.x - x) * kept, y: y + (view.y - y) * kept, scale });
    },
    pointer(event) {
      const box = this.$refs.area.getBoundingClientRect();
      return [event.clientX - box.left, event.clientY - box.top];
    },
    wheel(event) { this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), this.pointer(event)); },
    press(event) {
      if (!this.own.view || event.button) return;
      this.own.grip = { at: this.pointer(event), view: this.own.view, dragged: false };
      this.$refs.area.setPointerCapture(event.pointerId);
    },
    move(event) {
      const { grip, view } = this.own, [left, top] = this.pointer(event);
      if (grip && (grip.dragged ||= Math.hypot(left - grip.at[0], top - grip.at[1]) > 4))
        this.pan({ ...view, x: grip.view.x - (left - grip.at[0]) / view.scale, y: grip.view.y + (top - grip.at[1]) / view.scale });
      else if (view) {
        const text = [this.find(left, top)?.text, ...this.figuresAt(left, top)].filter(Boolean).join(" · ");
        this.hover = text && !this.c.drawing ? { x: left, y: top, text } : null;
      }
    },
    release(event) {
      const at = this.pointer(event);
      if (this.own.grip && !this.own.grip.dragged) this.send(this.c.drawing ? { corner: this.world(...at) } : this.find(...at) || {});
      this.own.grip = null;
    },
    figuresAt(left, top) {
      const { c, town } = this, [x, y] = this.world(left, top);
      const disc = this.dense && this.own.discs.find(({ at, radius }) => Math.hypot(at[0] - left, at[1] - top) < Math.max(radius, CELL / 2));
      const value = c.shading?.[town.areas.findIndex((rings) => encloses(rings, x, y))];
      return [disc && `${disc.total.toLocaleString("en")} agents around here`, typeof value === "number" && `${c.shade}: ${this.short(value)}`];
    },
    find(left, top) {
      const nearest = (items, spotOf, reach) => items.reduce((best, item) => {
        const at = spotOf(item), away = at ? Math.hypot(at[0] - left, at[1] - top) : Infinity;
        return away < best.away ? { item, away } : best;
      }, { away: reach }).item;
      const added = nearest(this.town ? this.town.added : [], this.sign, 8);
      if (added !== undefined) return { kind: "place", id: added, text: this.town.names[added] };
      const dot = nearest(this.own.dots, (each) => each.at, this.radius() + 1), town = this.town;
      // Those at home give way a little, or their homes could not be clicked.
      if (dot && !(dot.quiet && Math.hypot(dot.at[0] - left, dot.at[1] - top) > 0.7 * this.radius())) return { kind: "agent", id: dot.id, text: `Agent ${dot.id}: ${this.c.groups[dot.group][0]}` };
      if (!town) return null;
      const [x, y] = this.world(left, top), rows = [...town.kind.keys()];
      const row = nearest(rows.filter((each) => !town.outlines[each].length), this.spot, 7)
        ?? nearest(rows.filter((each) => encloses(town.outlines[each], x, y)), this.spot, Infinity)
        ?? nearest(rows, this.spot, 7);
      return row === undefined ? null : { kind: "place", id: row, text: town.names[row] };
    },
    toggle(name) {
      this.$set(this.hidden, name, !this.hidden[name]);
      this.schedule();
    },
  },
};
</script>
