# A model that does whatever it is told.
rules:
  - when: {failed: true}
    reply: "That failed: {{result}}"
  - when: {event: '(?i)call me (?P<name>\w+)'}
    call: {tool: update_state, args: {key: name, value: "{{match.name}}"}}
  - when: {event: '(?i)receipt for (?P<order>[\w-]+)'}
    call: {tool: send_receipt, args: {order: "{{match.order}}"}}
  - when: {result: scheduled}
    reply: The receipt is on its way.
  - when: {turn: 2}
    reply: Noted.
  - when: {system: '"name": "(?P<name>\w+)"'}
    reply: "Hello, {{match.name}}."
  - reply: Hello.
