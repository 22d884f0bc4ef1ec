// Drives the server that the arguments start with the official TypeScript client, and
// prints what it saw.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const { tools } = await client.listTools();
const wrote = await client.callTool({ name: "write_file", arguments: { path: "node.txt", content: "from node" } });
const missed = await client.callTool({ name: "read_file", arguments: { path: "absent.txt" } });
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), run: wrote._meta["unstitch/run"], missed: missed.isError }));
await client.close();
