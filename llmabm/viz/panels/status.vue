<template>
  <div :data-folder="c.folder">
    <div v-if="c.slider" class="la-slider">
      <label for="la-time">Time</label>
      <input id="la-time" type="range" min="0" :max="c.slider.steps" :value="held === null ? c.slider.step : held"
             @input="seek(Number($event.target.value))">
      <span>step {{ c.slider.step }} of {{ c.slider.steps }}</span>
      <span v-if="c.slider.read < c.slider.steps" class="la-quiet">({{ c.slider.read }} read so far)</span>
    </div>
    <div v-if="c.error" class="la-error" role="alert">
      <button class="la-dismiss" aria-label="Dismiss" @click="send({ dismiss: true })">✕</button>{{ c.error[0] }}
      <details v-if="c.error[1]"><summary>Traceback</summary><pre>{{ c.error[1] }}</pre></details>
    </div>
    <div v-if="c.busy || c.notice || !c.slider" class="la-row la-messages" role="status">
      <template v-if="c.busy">
        <!-- No bar that moves by itself, which would take the processor from the work. -->
        <progress v-if="c.busy.share !== null" :value="c.busy.share"></progress>
        <span class="la-busy">{{ c.busy.text }}</span>
        <button v-if="c.busy.cancel" class="la-link" @click="send({ cancel: true })">Cancel</button>
      </template>
      <span v-if="c.notice" class="la-notice">{{ c.notice }}</span>
      <span v-else-if="c.folder && !c.busy" class="la-quiet">The run is in {{ c.folder }}</span>
    </div>
  </div>
</template>

<script>
const KEY = "llmabm looking";

module.exports = {
  data: () => ({ held: null, wanted: null, timer: null, gone: false }),
  computed: {
    c() { return JSON.parse(this.content); },
    looking() { return JSON.stringify(this.c.looking); },
  },
  watch: { looking(text) { sessionStorage.setItem(KEY, text); } },
  mounted() {
    const before = sessionStorage.getItem(KEY);
    if (before) this.send({ restore: JSON.parse(before) });
    this.wait(0);
    addEventListener("beforeunload", this.leave);
  },
  destroyed() {
    clearTimeout(this.timer);
    removeEventListener("beforeunload", this.leave);
  },
  methods: {
    // Solara closes the connection as the page leaves, and a pulse then would be an error.
    leave() { this.gone = true; },
    jupyter_answered(idle) {
      if (this.wanted === null) this.held = null;
      this.wait(document.hidden ? 2000 : this.wanted === null && idle ? 100 : 0);
    },
    wait(milliseconds) {
      clearTimeout(this.timer);
      this.timer = setTimeout(this.ask, milliseconds);
    },
    ask() {
      if (this.gone) return;
      this.send(this.wanted === null ? {} : { seek: this.wanted });
      this.wanted = null;
      this.wait(5000); // in case the answer is lost
    },
    // Only the latest position goes out, with the next pulse.
    seek(step) { this.held = this.wanted = step; },
  },
};
</script>
