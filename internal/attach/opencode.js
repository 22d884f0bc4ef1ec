// Reports OpenCode's turns to unstitch, which does nothing outside attached projects.
// "unstitch attach opencode" wrote this file, and "unstitch detach opencode" removes it.
import { spawnSync } from "node:child_process"

const unstitch = "EXECUTABLE"

export const Unstitch = async ({ directory }) => {
  const parents = new Map()
  const replies = new Map()
  const running = new Set()

  // report waits for the hook, so that events arrive in order. One that fails says nothing.
  const report = (name, session, fields) => {
    let top = session
    while (parents.has(top)) top = parents.get(top)
    const event = { hook_event_name: name, session_id: top, cwd: directory, ...fields }
    if (top !== session) event.agent_id = session
    try {
      const options = { input: JSON.stringify(event), encoding: "utf8", timeout: 30_000, stdio: ["pipe", "pipe", "ignore"] }
      return JSON.parse(spawnSync(unstitch, ["hook", "opencode", "--user"], options).stdout).hookSpecificOutput ?? {}
    } catch {
      return {}
    }
  }
  const call = ({ tool, callID }, args) => ({ tool_name: tool, tool_use_id: callID, tool_input: args })

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const texts = parts.filter((part) => part.type === "text" && !part.synthetic)
      const prompt = texts.map((part) => part.text).join("\n")
      const { additionalContext } = report("UserPromptSubmit", sessionID, { prompt_id: message.id, prompt })
      if (additionalContext && texts.length > 0) {
        parts.push({ ...texts[0], id: texts[0].id + "u", text: additionalContext, synthetic: true })
      }
    },
    "tool.execute.before": async (input, { args }) => {
      const told = report("PreToolUse", input.sessionID, call(input, args))
      if (told.permissionDecision === "deny") throw new Error(told.permissionDecisionReason)
      running.add(input.callID)
    },
    "tool.execute.after": async (input, result) => {
      running.delete(input.callID)
      report("PostToolUse", input.sessionID, { ...call(input, input.args), tool_response: result?.output })
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      replies.set(sessionID, text)
    },
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties ?? {}
      if (type === "session.created" && info.parentID) {
        parents.set(info.id, info.parentID)
      } else if (type === "session.idle") {
        report("Stop", sessionID, { last_assistant_message: replies.get(sessionID) })
        replies.delete(sessionID)
      } else if (part?.state?.status === "error" && running.delete(part.callID)) {
        report("PostToolUseFailure", part.sessionID, { ...call(part, part.state.input), error: part.state.error })
      }
    },
  }
}
