<template>
  <div class="la-scroll">
    <template v-if="c">
      <div v-if="c.live && c.suggested.length" class="la-row">
        <button v-for="([name, holds], start) in c.suggested" class="la-button la-primary" :disabled="holds" @click="send({ start })">Start {{ name }} now</button>
      </div>
      <h3>Timeline</h3>
      <div v-for="shock in c.shocks" class="la-card">
        <div class="la-row">
          <b>{{ shock.name }}</b>
          <span class="la-chip" :class="{ 'la-policy-chip': shock.state === 'in force' }">{{ shock.state }}</span>
          <button v-if="c.live && shock.state !== 'ended'" class="la-button la-right" @click="send({ end: shock.name })">{{ shock.state === "in force" ? "Lift" : "Cancel" }}</button>
        </div>
        <p>{{ shock.news }}</p>
        <p class="la-quiet la-small">{{ shock.days }}. Closes {{ shock.closes || "nothing" }}.</p>
      </div>
      <p v-if="!c.shocks.length" class="la-quiet">No policy or other shock.</p>

      <form v-if="c.live" @submit.prevent="send({ shock: form })">
        <h3>New shock</h3>
        <div class="la-row">
          <label class="la-wide">Name <input v-model="form.name" required maxlength="60" placeholder="heatwave"></label>
          <label>Days <input v-model="form.days" size="9" inputmode="numeric" placeholder="until lifted"></label>
        </div>
        <label>What everyone is told
          <textarea v-model="form.news" rows="2" maxlength="600" placeholder="Give facts and rules, not how people respond."></textarea></label>
        <fieldset>
          <legend>What closes</legend>
          <label v-for="kind in c.kinds"><input v-model="form.closes" type="checkbox" :value="kind"> {{ kind }}</label>
        </fieldset>
        <input v-model="form.others" aria-label="Other places that close" placeholder="Other labels or names: pub, library">
        <div class="la-row la-actions">
          <label class="la-tick"><input v-model="form.lockdown" type="checkbox"> Counts as a lockdown</label>
          <button class="la-button la-primary la-right">Start shock</button>
        </div>
        <p v-if="c.problem" class="la-problem" role="alert">{{ c.problem }}</p>
        <p class="la-quiet la-small">Changes hold from the next step, and are saved with the run.</p>
      </form>
    </template>
  </div>
</template>

<script>
const blank = () => ({ name: "", news: "", days: "", closes: [], others: "", lockdown: false });

module.exports = {
  data: () => ({ form: blank() }),
  computed: {
    c() { return JSON.parse(this.content); },
    added() { return this.c && this.c.added; },
  },
  watch: { added() { this.form = blank(); } },
};
</script>
