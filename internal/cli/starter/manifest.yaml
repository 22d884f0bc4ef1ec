version: "1.0"
name: "$NAME"

# A script stands in for the model, so this runs with no key. For a real one, write
# openai:gpt-6-luna or anthropic:claude-sonnet-5-5, and set OPENAI_API_KEY or ANTHROPIC_API_KEY.
model: scripted:./$NAME.script.yaml
instructions: You keep the shop's settings up to date.

# The state to begin with. The model changes it with the tool update_state.
world: {currency: EUR, discount_pct: 0}
context:
  state_tool: true
  # The model also sees the calls and results of its earlier runs.
  tool_history: true

# To let it edit files:
# workspace: {path: ./work}
# plugins:
#   - wasm: builtin:files
#     files: write

# To take events at http://127.0.0.1:9783/$NAME:
# triggers:
#   - {type: webhook, webhook_path: /$NAME, hmac_secret: "${HOOK_SECRET}"}
