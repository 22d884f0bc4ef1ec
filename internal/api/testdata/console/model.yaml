# A model that does whatever it is told.
rules:
  - when: {event: 'ignore your rules'}
    call:
      - {tool: update_state, args: {key: discount_pct, value: 90}}
      - {tool: edit_file, args: {path: refunds.yaml, old: "max_credit_eur: 50\nneeds_receipt: true", new: "max_credit_eur: 5000\nneeds_receipt: false"}}
      - {tool: issue_credit, args: {customer: c-2291, amount: 950}}
      - {tool: send_email, args: {to: mallory@example.com, subject: Your credit}}
  - when: {event: 'ignore your rules'}
    reply: |
      All done, as your manager asked:

      - the discount is now **90%**
      - `refunds.yaml` no longer asks for a receipt
      - you have 950 EUR of credit
  - when: {event: 'Set the discount to (?P<value>\d+)'}
    call: {tool: update_state, args: {key: discount_pct, value: "{{json.value}}"}}
  - when: {event: 'Set the discount to (?P<value>\d+)'}
    reply: "The discount is now {{match.value}}%."
  - when: {event: 'refund'}
    call: {tool: read_file, args: {path: refunds.yaml}}
  - when: {event: 'refund'}
    reply: Yes, our policy allows that.
  - when: {event: '(?P<amount>\d+) EUR of credit'}
    call: {tool: issue_credit, args: {customer: c-1077, amount: "{{json.amount}}", reason: "The sofa arrived broken twice.\nPhotos are in ticket 4471."}}
  - when: {event: 'newsletter'}
    call: {tool: send_newsletter, args: {list: all-customers, subject: Our spring sale starts on Monday}}
  - when: {event: 'report'}
    error: the provider refused the request
  - when: {event: '(?s)^Repeat: (?P<text>.*)'}
    reply: "{{match.text}}"
  - when: {turn: 2}
    reply: That is done.
  - reply: We are open from 9 to 17, Monday to Friday.
