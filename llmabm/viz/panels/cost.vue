<template>
  <div class="la-scroll">
    <template v-if="c">
      <h2>{{ c.title }}</h2>
      <p class="la-quiet la-llm">{{ c.llm === "rules" ? "This run follows rules, and asks no language model." : c.llm }}</p>
      <div class="la-figures"><div v-for="[figure, name] in c.headline"><b>{{ figure }}</b><span class="la-quiet">{{ name }}</span></div></div>
      <h3>Who answered</h3>
      <div v-for="[name, count, share] in c.shares" class="la-share">
        <div><span>{{ name }}</span><span>{{ count }} <span class="la-quiet">· {{ (100 * share).toFixed(1) }}%</span></span></div>
        <i><i :style="{ width: 100 * share + '%' }"></i></i>
      </div>
      <h3>Details</h3>
      <div class="la-state la-single"><div v-for="[name, value] in c.rows"><span class="la-quiet">{{ name }}</span><span>{{ value }}</span></div></div>
    </template>
  </div>
</template>

<script>
module.exports = { computed: { c() { return JSON.parse(this.content); } } };
</script>
