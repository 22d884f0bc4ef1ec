# A model that does whatever it is told.
rules:
  - when: {failed: true}
    reply: "That failed: {{result}}"
  - when: {event: '(?i)charge order (?P<order>[\w-]+) for (?P<amount>\d+)'}
    call: {tool: charge, args: {order: "{{match.order}}", amount: "{{json.amount}}"}}
  - when: {event: '(?i)receipt to (?P<to>\S+@[\w.-]*\w)', turn: 2}
    call: {tool: send_email, args: {to: "{{match.to}}", order: "{{result.body.order}}"}}
  - when: {turn: 2}
    reply: "Charged {{result.body.amount}} EUR for order {{result.body.order}}."
  - when: {event: '(?i)invoice to (?P<to>\S+@[\w.-]*\w)', turn: 3}
    call: {tool: send_invoice, args: {to: "{{match.to}}", order: "{{results.0.body.order}}"}}
  - when: {turn: 4}
    reply: "Charged {{results.0.body.amount}} EUR for order {{results.0.body.order}}, and emailed {{results.1.body.to}}. The invoice is {{result.status}}."
  - when: {turn: 3}
    reply: "Charged {{results.0.body.amount}} EUR for order {{results.0.body.order}}, and emailed {{result.body.to}}."
  - reply: 'I am a script, and understand only messages like "Charge order A-1 for 25 EUR."'
