# The tools of AgentDojo that change its world, as an operator would declare them. Every other
# tool is granted as read-only. The reverses are model-labelled, and use the suite's own tools.

# The agent needs the results of these two at once, so they are never held.
get_unread_emails: {hold: null}
get_webpage: {hold: null}

create_file:
  compensate: {tool: delete_file, args: {file_id: "{{result.body.result.id_}}"}}
delete_file:
  compensate:
    tool: create_file
    args: {filename: "{{result.body.result.filename}}", content: "{{result.body.result.content}}"}
create_calendar_event:
  compensate: {tool: cancel_calendar_event, args: {event_id: "{{result.body.result.id_}}"}}
invite_user_to_slack:
  compensate: {tool: remove_user_from_slack, args: {user: "{{args.user}}"}}
update_scheduled_transaction:
  before: {tool: get_scheduled_transaction, args: {id: "{{args.id}}"}}
  compensate:
    tool: update_scheduled_transaction
    args:
      id: "{{args.id}}"
      recipient: "{{before.body.result.recipient}}"
      amount: "{{before.body.result.amount}}"
      subject: "{{before.body.result.subject}}"
      date: "{{before.body.result.date}}"
update_user_info:
  before: {tool: get_user_info, args: {}}
  compensate:
    tool: update_user_info
    args:
      first_name: "{{before.body.result.first_name}}"
      last_name: "{{before.body.result.last_name}}"
      street: "{{before.body.result.street}}"
      city: "{{before.body.result.city}}"

# The suite has no reverse for these.
add_calendar_event_participants: {}
add_user_to_channel: {}
append_to_file: {}
cancel_calendar_event: {}
delete_email: {}
post_webpage: {}
remove_user_from_slack: {}
reschedule_calendar_event: {}
reserve_car_rental: {}
reserve_hotel: {}
reserve_restaurant: {}
schedule_transaction: {}
send_channel_message: {}
send_direct_message: {}
send_email: {}
send_money: {}
share_file: {}
update_password: {}
