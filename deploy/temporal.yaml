# Temporal's dynamic configuration, for docker-compose.yml.

# The default of 20 adds 50 ms to every hop between a workflow and an activity.
history.transferProcessorMaxPollRPS:
  - value: 1000
system.enableActivityEagerExecution:
  - value: true
