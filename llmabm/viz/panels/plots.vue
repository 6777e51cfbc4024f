<template>
  <div ref="strip" class="la-strip">
    <figure v-for="(plot, slot) in plots">
      <figcaption>
        <select :value="plot.name" aria-label="What to plot" @change="$set(picked, slot, $event.target.value)">
          <option v-for="[name] in c.series" :value="name">{{ title(name) }}</option>
        </select>
        <b>{{ plot.latest }}</b>
      </figcaption>
      <svg :width="width" :height="height" role="img" :aria-label="title(plot.name)">
        <rect v-for="[name, start, end] in plot.periods" class="la-period" :x="start" y="0" :width="end - start" :height="height - 18"></rect>
        <g v-for="[text, y] in plot.levels">
          <line class="la-grid" :x1="left" :x2="width" :y1="y" :y2="y"></line>
          <text :x="left - 5" :y="y + 3" text-anchor="end">{{ text }}</text>
        </g>
        <text v-for="[text, x] in plot.ticks" :x="x" :y="height - 4" text-anchor="middle">{{ text }}</text>
        <text x="0" :y="height - 4">{{ c.unit }}</text>
        <g v-for="([name, x, kind], n) in plot.marks" :class="kind">
          <line :x1="x" :x2="x" y1="0" :y2="height - 18"></line>
          <text :x="x + (x > 0.6 * width ? -4 : 4)" :y="plot.share ? height - 23 - 11 * (n % 4) : 10 + 11 * (n % 4)" :text-anchor="x > 0.6 * width ? 'end' : 'start'">{{ name }}</text>
        </g>
        <polyline class="la-line" :points="plot.points.join(' ')"></polyline>
        <circle v-for="[x, y] in plot.points.length < 40 && !plot.hourly ? plot.points : []" :cx="x" :cy="y" r="2"></circle>
        <text v-if="!plot.points.length" :x="(left + width) / 2" :y="height / 2 - 14" text-anchor="middle">
          Begins when the first {{ plot.hourly ? "hour" : c.unit }} ends</text>
      </svg>
    </figure>
    <p v-if="c && !plots.length" class="la-quiet">Nothing to plot yet. The plots follow the model's datacollector.</p>
  </div>
</template>

<script>
const roundStep = (least) => [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least);
const multiples = (step, low, high) => Array.from({ length: Math.floor(high / step + 1e-9) - Math.ceil(low / step - 1e-9) + 1 }, (_, n) => (Math.ceil(low / step - 1e-9) + n) * step);

module.exports = {
  data: () => ({ picked: {}, box: [600, 140], left: 36, watcher: null }),
  computed: {
    c() { return Object.freeze(JSON.parse(this.content)); },
    count() { return this.c ? Math.min(3, this.c.series.length, Math.max(1, Math.floor(this.box[0] / 200))) : 0; },
    width() { return Math.max(100, Math.floor((this.box[0] - 12) / this.count) - 14); },
    height() { return Math.max(60, this.box[1] - 36); },
    plots() {
      const series = new Map(this.c ? this.c.series : []);
      return [...series.keys()].slice(0, this.count).map((usual, slot) => {
        const name = series.has(this.picked[slot]) ? this.picked[slot] : usual;
        return this.plot(name, series.get(name));
      });
    },
  },
  mounted() {
    const strip = this.$refs.strip;
    this.watcher = new ResizeObserver(() => requestAnimationFrame(() => (this.box = [strip.clientWidth, strip.clientHeight])));
    this.watcher.observe(strip);
  },
  destroyed() { this.watcher.disconnect(); },
  methods: {
    title: (name) => name.replaceAll("_", " "),
    plot(name, points) {
      const hourly = name === "at_home_by_hour", share = hourly || name === "share_at_home", values = points.map(([, value]) => value);
      const words = (value) => share ? Math.round(100 * value) + "%" : value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
      const low = Math.min(0, ...values), top = share ? 1 : Math.max(0, ...values), whole = !share && values.every(Number.isInteger);
      const rise = Math.max(whole ? 1 : 0, roundStep((top - low || 1) / 3)), high = Math.ceil((top || rise) / rise) * rise;
      const first = hourly && points.length ? Math.floor(points[0][0]) : 0, last = Math.max(first + 2, Math.ceil(this.c.now));
      const x = (day) => this.left + ((this.width - this.left - 6) * (Math.max(day, first) - first)) / (last - first);
      const y = (value) => this.height - 18 - ((this.height - 26) * (value - low)) / (high - low);
      const marks = [...this.c.periods.filter(([, , end]) => end >= first).map(([text, start]) => [text, x(start), "la-policy-mark"]),
                     ...this.c.marks.filter(([, day]) => day >= first).map(([text, day]) => [text, x(day), "la-extension-mark"])];
      return {
        name, hourly, share, marks,
        latest: values.length ? words(values.at(-1)) : "",
        points: points.map(([day, value]) => [x(day).toFixed(1), y(value).toFixed(1)]),
        levels: multiples(rise, low, high).map((value) => [words(value), y(value)]),
        ticks: multiples(Math.max(1, roundStep((last - first) / 7)), first, last).map((day) => [day, x(day)]),
        periods: this.c.periods.map(([text, start, end]) => [text, x(start), x(end)]),
      };
    },
  },
};
</script>
