"""One step of a few mesa-llm agents. compare.py runs this in mesa-llm's own environment.

It reads the server's URL and the agents' situations as JSON on standard input, and prints what happened.
Where there is a choice, the setting that is fastest for mesa-llm is taken: ReAct, one tool, no neighbours,
no memories yet, no display, and all agents at once.
"""

import asyncio
import json
import os
import sys
import time
from importlib.metadata import version
from typing import Any

# Set before litellm is imported, so that it fetches nothing and talks to the given server alone.
os.environ |= {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "PYTHON_DOTENV_DISABLED": "1",
    "OPENAI_API_KEY": "unused",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}

import litellm
import mesa
from mesa_llm.llm_agent import LLMAgent
from mesa_llm.reasoning.react import ReActReasoning
from mesa_llm.tools.tool_decorator import tool


@tool  # type: ignore[untyped-decorator]
def choose(agent: Any, option: str) -> str:
    """Decide where to be next.

    Args:
        agent: Provided automatically
        option: One of the options in the question.
    """
    agent.chosen = option
    return option


class Resident(LLMAgent):  # type: ignore[misc]
    """Observes, plans and acts, as mesa-llm's examples do."""

    chosen: str | None = None

    async def astep(self) -> None:
        """Take one step."""
        plan = await self.reasoning.aplan(obs=await self.agenerate_obs(), selected_tools=["choose"])
        await self.aapply_plan(plan)


async def main(task: dict[str, Any]) -> dict[str, Any]:
    """Step every agent once, and count its calls."""
    model, usages, agents = mesa.Model(), [], []

    def counted(generate: Any) -> Any:
        async def call(*arguments: Any, **settings: Any) -> Any:
            response = await generate(*arguments, **settings)
            usages.append(response.usage)
            return response

        return call

    for each in task["agents"]:
        agent = Resident(
            model,
            ReActReasoning,
            "openai/served",
            api_base=f"{task['url']}/v1",
            system_prompt=each["system"],
            step_prompt=f"{each['user']} Choose one of: {', '.join(each['options'])}.",
        )
        agent.memory.display = False
        agent.llm.agenerate = counted(agent.llm.agenerate)
        agents.append(agent)
    # litellm loads much of itself on its first call, which is no part of a step.
    hello = [{"role": "user", "content": "Hello"}]
    await litellm.acompletion("openai/served", hello, api_base=f"{task['url']}/v1", max_tokens=1)
    started = time.perf_counter()
    outcomes = await asyncio.gather(*(agent.astep() for agent in agents), return_exceptions=True)
    return {
        "seconds": time.perf_counter() - started,
        "version": version("mesa-llm"),
        "errors": [type(outcome).__name__ for outcome in outcomes if outcome is not None],
        "chose": sum(a.chosen in each["options"] for a, each in zip(agents, task["agents"], strict=True)),
        "calls": len(usages),
        "read": sum(usage.prompt_tokens for usage in usages),
        "written": sum(usage.completion_tokens for usage in usages),
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(json.load(sys.stdin)))))
