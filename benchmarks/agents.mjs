// A tool loop in the Vercel AI SDK, for agents.py: node agents.mjs API BASE_URL
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [api, baseURL] = process.argv.slice(2);
const settings = { baseURL, apiKey: "test" };
const look = tool({
  description: "Say what is on a shelf.",
  inputSchema: z.object({ shelf: z.string() }),
  execute: async ({ shelf }) => `shelf-${shelf} ${"full ".repeat(200)}`,
});
const result = streamText({
  model: api === "anthropic" ? createAnthropic(settings)("claude-haiku-4-5") : createOpenAI(settings)[api]("gpt-4o"),
  prompt: "Check the shelves.",
  tools: { look },
  stopWhen: stepCountIs(10),
  maxRetries: 0,
  onError: ({ error }) => {
    console.error(error);
    process.exit(1);
  },
});
console.log(await result.text);
