// An app traced with LangSmith's JavaScript client. Prints the trace id.
import { Client } from "langsmith";
import { getCurrentRunTree, traceable } from "langsmith/traceable";

const client = new Client();
let traceId;

const search = traceable(async () => [{ pageContent: "订单 7 已发货", metadata: { id: "d7" } }], {
  name: "search",
  run_type: "retriever",
});
const track = traceable(
  async () => {
    throw new TypeError("no carrier");
  },
  { name: "track", run_type: "tool" },
);
const answer = traceable(
  async (question) => {
    traceId = getCurrentRunTree().trace_id;
    await track().catch(() => {});
    // Long enough for the open run to be posted, so that its end comes as a patch.
    await client.flush();
    return (await search(question))[0].pageContent;
  },
  { name: "answer", client },
);

await answer("Where is order 7?");
await client.awaitPendingTraceBatches();
console.log(JSON.stringify(traceId));
