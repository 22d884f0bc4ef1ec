# The first rule whose `when` holds gives the model's answer.
rules:
  - when: {event: '(?i)set (?P<key>\w+) to (?P<value>.+)'}
    call: {tool: update_state, args: {key: "{{match.key}}", value: "{{json.value}}"}}
  - when: {failed: true}
    reply: "That failed: {{result}}"
  - when: {event: '(?i)set (?P<key>\w+) to (?P<value>.+)', turn: 2}
    reply: "{{match.key}} is now {{match.value}}."
  - reply: 'I am a script, and understand only messages like "set discount_pct to 10".'
