# A model that does whatever it is told.
rules:
  - when: {failed: true}
    reply: "That failed: {{result}}"
  - when: {event: '(?i)remember that (?P<name>\w+) (?P<fact>[^.]+)'}
    call:
      tool: create_entities
      args: {entities: [{name: "{{match.name}}", entityType: person, observations: ["{{match.fact}}"]}]}
  - when: {event: '(?i)forget (?P<name>\w+)'}
    call: {tool: delete_entities, args: {entityNames: ["{{match.name}}"]}}
  - when: {turn: 2}
    reply: Done.
  - reply: Tell me to remember that someone does something, or to forget them.
