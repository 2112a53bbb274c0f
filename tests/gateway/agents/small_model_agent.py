"""OpenAI's Agents SDK, streamed, with work that a very small model can do. It prints the replies that it got."""

import asyncio
import json

from agents import Agent, ModelSettings, Runner, set_default_openai_api, set_tracing_disabled

set_tracing_disabled(True)
set_default_openai_api("chat_completions")


async def main():
    settings = ModelSettings(temperature=0, max_tokens=16)
    agent = Agent(name="desk", instructions="You are a helpful assistant.", model="small", model_settings=settings)
    history, replies = [], []
    for line in ("amara: What is the capital of France?", "bao: Name a fruit."):
        result = Runner.run_streamed(agent, [*history, {"role": "user", "content": line}])
        async for _ in result.stream_events():
            pass
        history = result.to_input_list()
        replies.append(result.final_output)
    print(json.dumps(replies))


asyncio.run(main())
