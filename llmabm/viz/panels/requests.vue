<template>
  <div class="la-sheet" :class="{ 'la-editing': request }">
    <div v-if="!request" class="la-scroll">
      <form v-if="asks" class="la-row la-wish" @submit.prevent="send({ do: 'wish', run: c.run, text: wish })">
        <input v-model="wish" maxlength="300" aria-label="A wish of your own" placeholder="A wish of your own: buy a bicycle">
        <button class="la-button" :disabled="!wish.trim() || c.working">{{ c.working ? "Working…" : "Add wish" }}</button>
      </form>
      <p v-if="c.error" class="la-problem" role="alert">{{ c.error }}</p>
      <button v-for="each in c.requests" class="la-card la-request" @click="open(each.id)">
        <span class="la-row"><b>{{ each.text }}</b><span class="la-chip la-right" :data-status="word(each)">{{ word(each) }}</span></span>
        <span class="la-quiet">{{ who(each) }}{{ each.edit === null ? "" : " · edited" }}</span>
        <span v-for="use in stateOf(each).uses" class="la-good la-block">{{ used(use) }}</span>
      </button>
      <div v-if="!c.requests.length && !c.error" class="la-empty">
        <v-icon large>mdi-inbox-outline</v-icon>
        <p v-if="!c.run">Requests need a recorded run. Open this model with llmabm.viz.App.</p>
        <p v-else-if="c.rules">Agents that follow rules ask for nothing.</p>
        <p v-else>No requests. At the end of each day, agents whose needs have stayed unmet are asked what they would do.</p>
      </div>
    </div>

    <template v-else>
      <div class="la-scroll">
        <button class="la-link" @click="open(null)">‹ All requests</button>
        <h2>{{ request.text }} <span class="la-chip" :data-status="word(request)">{{ word(request) }}</span></h2>
        <p class="la-quiet">{{ who(request) }}</p>
        <p v-if="request.reason">Reason: {{ request.reason }}</p>
        <p v-if="state.said.length" class="la-effect" :class="['switched off', 'cannot load'].includes(state.word) ? 'la-problem' : 'la-good'">{{ state.said.join(" ") }}</p>

        <div v-for="use in state.uses" class="la-uptake">
          <h3>Who took it up <span class="la-quiet">{{ used(use) }}</span>
            <button v-if="use.agents" class="la-link la-right" @click="send({ do: 'colour', action: use.action })">Colour them on the map</button></h3>
          <p v-if="use.roles.length" class="la-quiet">{{ use.roles.map(([role, count]) => `${role} ${count.toLocaleString("en")}`).join(" · ") }}</p>
          <div class="la-occupants">
            <button v-for="agent in use.first" class="la-chip" title="Inspect this agent" @click="send({ do: 'select', agent })">{{ agent }}</button>
            <span v-if="use.agents > use.first.length" class="la-quiet">and {{ (use.agents - use.first.length).toLocaleString("en") }} more</span>
          </div>
        </div>

        <template v-if="request.wishes.length">
          <h3>In their words</h3>
          <blockquote v-for="wish in request.wishes.slice(0, all ? undefined : 3)" :title="wish.trouble">
            “{{ wish.words }}” <span class="la-quiet la-small">{{ wish.agent === null ? "typed in" : "agent " + wish.agent }}, day {{ wish.day }}{{ wish.lead_in ? `, after the lead-in “${wish.lead_in}”` : "" }}</span>
          </blockquote>
          <button v-if="!all && request.wishes.length > 3" class="la-link" @click="all = true">{{ request.wishes.length - 3 }} more</button>
        </template>

        <template v-if="verdict.reading.length">
          <h3>What the draft does</h3>
          <ul><li v-for="line in verdict.reading">{{ line }}</li></ul>
        </template>

        <template v-if="request.draft">
          <h3>Trial <span v-if="request.trial" class="la-quiet">{{ request.trial.agents }} agents, {{ request.trial.days }} {{ request.trial.days === 1 ? "day" : "days" }}{{ edited ? ", before your edit" : "" }}</span></h3>
          <table v-if="request.trial" class="la-trial">
            <tr><th>Measure</th><th>Without</th><th>With it</th></tr>
            <tr v-for="row in request.trial.rows"><td v-for="cell in row">{{ cell }}</td></tr>
          </table>
          <p v-else class="la-quiet">This text has had no trial. {{ request.untried }}</p>
          <p v-if="request.trial && request.trial.unused" class="la-quiet">Nobody took it up, so the trial shows only that it loads.</p>
        </template>

        <form v-if="asks && undecided && request.draft" class="la-row la-wish la-change" @submit.prevent="send({ do: 'change', run, id, text: change })">
          <input v-model="change" maxlength="300" aria-label="A change in words" placeholder="A change in words: make it cost 20">
          <button class="la-button" :disabled="!change.trim() || c.working || edited">Change it</button>
        </form>
        <template v-if="request.diff">
          <h3>Your last change</h3>
          <pre class="la-small" style="overflow-x: auto" v-text="request.diff"></pre>
        </template>
        <template v-if="request.python">
          <h3>A starting point in Python <span class="la-quiet">which nothing has run</span></h3>
          <pre class="la-small" style="overflow-x: auto" v-text="request.python"></pre>
        </template>

        <h3>Draft <span class="la-quiet">checked and kept as you type</span>
          <button v-if="edited" class="la-link la-right" @click="text = request.draft">Undo edits</button></h3>
        <div class="la-code">
          <pre aria-hidden="true">{{ numbers }}</pre>
          <textarea v-model="text" class="la-editor" :rows="Math.max(6, lines + 1)" wrap="off" spellcheck="false" @blur="flush"
                    aria-label="Draft" placeholder="There is no draft. You can write a feature here."></textarea>
        </div>
      </div>

      <div class="la-decide">
        <div class="la-verdict" role="status">
          <p v-if="c.working" class="la-quiet">The language model is working on it…</p>
          <p v-else-if="!verdict.ready" class="la-quiet">Checking…</p>
          <p v-for="problem in problems" class="la-problem">{{ problem }}</p>
          <p v-if="verdict.ready && text && !problems.length" class="la-good">✓ The draft passes its checks.</p>
        </div>
        <div v-if="confirming" class="la-row la-confirm">
          <span class="la-wide">Take it out of the run? What it has changed stays changed.</span>
          <button class="la-button" @click="confirming = false">Keep it</button>
          <button class="la-button la-danger" @click="confirming = false; act('reject')">Yes, withdraw</button>
        </div>
        <div v-else class="la-row">
          <button v-if="asks && request.status === 'waiting' && !text" class="la-button la-primary" :disabled="c.working" @click="act('draft')">Draft it</button>
          <button v-else class="la-button la-primary" :disabled="!approvable" @click="act('approve')">{{ doubted ? "Approve anyway" : "Approve" }}</button>
          <button v-if="asks && undecided && text" class="la-button" :disabled="!triable" @click="act('try')">Try it</button>
          <input v-model="reason" class="la-wide" aria-label="Reason for rejecting" placeholder="Reason for rejecting">
          <button v-if="state.inForce && request.status !== 'rejected'" class="la-button" @click="confirming = true">Withdraw</button>
          <button v-else class="la-button" :disabled="request.status === 'rejected'" @click="act('reject')">Reject</button>
        </div>
      </div>
    </template>
  </div>
</template>

<script>
const KEY = "llmabm request";

module.exports = {
  data: () => ({ id: null, run: null, text: "", reason: "", wish: "", change: "", all: false, confirming: false, timer: null, gone: false }),
  computed: {
    c() { return JSON.parse(this.content); },
    asks() { return this.c.drafts && !this.c.rules; },
    request() { return this.run === this.c.run ? this.c.requests.find((each) => each.id === this.id) : undefined; },
    stored() { return this.request && this.request.draft; },
    state() { return this.stateOf(this.request); },
    heard() { return JSON.stringify(this.c.heard); },
    edited() { return this.text !== this.stored; },
    // For a reload, with any keystrokes that the run folder does not have yet.
    memory() { return JSON.stringify([this.run, this.id, this.request && this.text !== (this.request.edit ?? this.stored) ? this.text : null]); },
    undecided() { return ["pending", "failed", "waiting"].includes(this.request.status); },
    lines() { return this.text.split("\n").length; },
    numbers() { return Array.from({ length: this.lines }, (_, n) => n + 1).join("\n"); },
    reply() { const reply = this.c.reply; return reply.run === this.run && reply.id === this.id && reply.text === this.text ? reply : null; },
    verdict() {
      const known = this.edited ? this.reply : { ...this.request, refusal: this.state.refusal };
      if (!known) return { problems: [], reading: this.c.reply.id === this.id ? this.c.reply.reading : this.request.reading };
      return { reading: known.reading, problems: known.refusal ? [known.refusal, ...known.problems] : known.problems, ready: true };
    },
    problems() { return this.reply && this.reply.error ? [this.reply.error] : this.verdict.problems; },
    // A text that does not load has no reading, and cannot be forced through.
    loads() { return this.verdict.ready && this.verdict.reading.length > 0; },
    doubted() { return this.verdict.problems.length > 0 && this.verdict.reading.length > 0; },
    approvable() { return this.loads && (this.edited || this.request.status !== "approved"); },
    triable() { return this.loads && !this.c.working && (this.edited || !this.request.trial); },
  },
  watch: {
    // Follow a change to the file, unless that would lose an edit.
    stored(now, before) { if (now !== undefined && this.text === before) this.text = now; },
    text() {
      clearTimeout(this.timer);
      this.timer = this.request && (this.edited || this.request.edit !== null) ? setTimeout(this.flush, 300) : null;
    },
    memory(text) { sessionStorage.setItem(KEY, text); },
    heard() {
      const [heard] = this.c.heard;
      if (heard && !this.request) { this.wish = ""; this.open(heard[1]); }
    },
  },
  mounted() {
    const [run, id, typed] = JSON.parse(sessionStorage.getItem(KEY) || "[]");
    if (run === this.c.run) this.open(id);
    if (this.request && typed !== null) this.text = typed;
    addEventListener("beforeunload", this.leave);
  },
  destroyed() { removeEventListener("beforeunload", this.leave); },
  methods: {
    // Solara closes the connection as the page leaves, so the last keystrokes are sent after the reload.
    leave() { this.gone = true; },
    open(id) {
      this.flush();
      const request = this.c.requests.find((each) => each.id === id), text = request ? request.edit ?? request.draft : "";
      Object.assign(this, { id, run: this.c.run, text, reason: "", change: "", all: false, confirming: false });
    },
    flush() { if (this.timer && !this.gone) this.act("check"); },
    act(what) {
      clearTimeout(this.timer);
      this.timer = null;
      if (this.request) this.send({ do: what, run: this.run, id: this.id, text: this.text, reason: this.reason, force: this.doubted });
    },
    stateOf(each) { return Object.hasOwn(this.c.standing, each.id) ? this.c.standing[each.id] : { word: each.status, said: [], uses: [] }; },
    word(each) { return this.stateOf(each).word; },
    who: (each) => each.kind + (each.agents ? ` · ${each.agents} ${each.agents === 1 ? "agent" : "agents"}, from day ${each.first_day}` : ""),
    used: ({ action, times, agents }) => `${action}: ${times.toLocaleString("en")} ${times === 1 ? "time" : "times"}, by ${agents.toLocaleString("en")} ${agents === 1 ? "agent" : "agents"}`,
  },
};
</script>
