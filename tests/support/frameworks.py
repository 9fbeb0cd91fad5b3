"""The real agent frameworks, set up for a loopback server. Each run is the app's side of `script_loop`."""

import os

from tests.support.strict_provider import look

MODELS = {"anthropic": "claude-haiku-4-5", "chat": "gpt-4o", "responses": "gpt-4o"}
INSTRUCTIONS, PROMPT = "Be brief.", "Check the shelves."

# Each would otherwise send traces to its makers.
os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")


def langchain_model(server, api, **options):
    from langchain_anthropic import ChatAnthropic
    from langchain_openai import ChatOpenAI

    options |= {"model": MODELS[api], "api_key": "test", "max_retries": 0}
    if api == "anthropic":
        return ChatAnthropic(base_url=server.url, max_tokens=100, **options)
    return ChatOpenAI(base_url=f"{server.url}/v1", use_responses_api=api == "responses", **options)


def pydantic_ai_model(client, api):
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    if api == "anthropic":
        return AnthropicModel(MODELS[api], provider=AnthropicProvider(anthropic_client=client))
    kind = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
    return kind(MODELS[api], provider=OpenAIProvider(openai_client=client))


def openai_agent(client, api):
    import agents

    agents.set_tracing_disabled(True)
    kind = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
    model = kind(MODELS[api], client)
    return agents.Agent("clerk", instructions=INSTRUCTIONS, model=model, tools=[agents.function_tool(look)])


def async_client(server, api):
    return (server.anthropic if api == "anthropic" else server.openai)(asynchronous=True)


async def run_langchain(server, api, adapter, streamed=False):
    from langchain.agents import create_agent

    model = langchain_model(server, api, streaming=streamed)
    agent = create_agent(model, [look], system_prompt=INSTRUCTIONS, middleware=[adapter] if adapter else [])
    return (await agent.ainvoke({"messages": PROMPT}))["messages"]


async def run_pydantic_ai(server, api, adapter, streamed=False):
    from pydantic_ai import Agent

    async def listen(context, events):
        async for _ in events:
            pass

    async with async_client(server, api) as client:
        model, capabilities = pydantic_ai_model(client, api), [adapter] if adapter else []
        agent = Agent(model, instructions=INSTRUCTIONS, tools=[look], capabilities=capabilities)
        return (await agent.run(PROMPT, event_stream_handler=listen if streamed else None)).all_messages()


async def run_openai_agents(server, api, adapter, streamed=False):
    from agents import RunConfig, Runner

    async with async_client(server, api) as client:
        agent, config = openai_agent(client, api), RunConfig(call_model_input_filter=adapter)
        if not streamed:
            return (await Runner.run(agent, PROMPT, run_config=config, max_turns=50)).to_input_list()
        result = Runner.run_streamed(agent, PROMPT, run_config=config)
        async for _ in result.stream_events():
            pass
        return result.to_input_list()


RUNS = {"langchain": run_langchain, "pydantic-ai": run_pydantic_ai, "openai-agents": run_openai_agents}
