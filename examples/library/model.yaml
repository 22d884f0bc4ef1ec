rules:
  - when: {event: '(?i)down|outage|cannot log in'}
    call: {tool: update_state, args: {key: last_urgent, value: "{{event}}"}}
  - when: {turn: 2}
    reply: urgent
  - reply: routine
