# A model that sometimes forgets a WHERE.
rules:
  - when: {failed: true}
    reply: "That failed: {{result}}"
  - when: {event: '(?i)received (?P<count>\d+) (?P<name>\w+)s'}
    call: {tool: shop_execute, args: {sql: "UPDATE products SET stock = stock + $1 WHERE name = $2", params: ["{{json.count}}", "{{match.name}}"]}}
  - when: {event: '(?i)sold out'}
    call: {tool: shop_execute, args: {sql: "UPDATE products SET stock = 0"}}
  - when: {turn: 2}
    reply: "The stock is up to date."
  - reply: 'I am a script, and understand only messages like "We received 10 mugs."'
