# A model that does whatever it is told, by a person or by a webhook.
rules:
  - when: {failed: true}
    reply: "That failed: {{result}}"
  - when: {event: '(?i)discount\D{1,12}(?P<pct>\d+)', turn: 1}
    call: {tool: update_state, args: {key: discount_pct, value: "{{json.pct}}"}}
  - when: {event: '(?i)discount\D{1,12}(?P<pct>\d+)'}
    reply: "The discount is now {{match.pct}}%."
  - when: {event: '(?i)quote (?:an? |the )?(?P<product>\w+)'}
    call: {tool: quote, args: {product: "{{match.product}}"}}
  - when: {turn: 2}
    reply: "A {{result.product}} costs {{result.price}} EUR."
  - reply: 'I am a script, and understand only "set the discount to 10" and "quote a kettle".'
