rules:
  - when: {event: 'discount to (?P<pct>\d+)'}
    call: {tool: update_state, args: {key: discount_pct, value: "{{json.pct}}"}}
  - when: {failed: true}
    reply: "That failed: {{result}}"
  - when: {event: 'discount to (?P<pct>\d+)', turn: 2}
    reply: "The discount is now {{match.pct}}%."
  - reply: 'I am a script, and understand only messages like "Set the discount to 15%."'
