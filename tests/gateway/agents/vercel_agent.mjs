// Vercel's AI SDK, streamed, on Responses or on Anthropic's Messages. People are in the API's user field.
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const tools = {
  refund: tool({
    inputSchema: z.object({ order: z.number() }),
    execute: async ({ order }) => {
      if (order === 1002) throw new Error("the card has expired");
      return "refunded";
    },
  }),
  cancel: tool({ inputSchema: z.object({ subscription: z.number() }), execute: async () => "cancelled" }),
};
const model = { openai, anthropic }[process.argv[2]]("shop-1");
const messages = [];
let text;
for (const [person, content] of [
  ["amara", "Refund orders 1001 and 1002, please."],
  ["bao", "Cancel subscription 7731."],
]) {
  messages.push({ role: "user", content });
  const providerOptions = { openai: { user: person }, anthropic: { metadata: { userId: person } } };
  const result = streamText({ model, tools, messages, providerOptions, stopWhen: stepCountIs(5) });
  messages.push(...(await result.response).messages);
  text = await result.text;
}
console.log(text);
