questions:
  - ask: The two logs are equally long. Is it safe to subtract one array from the other?
    answers:
      - text: Yes, because numpy raises an error if they do not match.
        why: numpy checks shapes. It knows nothing about which morning a value belongs to.
      - text: Yes, once each array of temperatures is sorted.
        why: That pairs the coldest observation with the coldest prediction, which understates the errors.
      - text: Only if they list the same IDs in the same order.
        right: true
        why: Equally long logs can hold different mornings, or the same mornings in another order.
  - ask: What does `dict(zip(["mon", "mon"], [9, 11]))` give?
    answers:
      - text: '`{"mon": 11}`'
        right: true
        why: The last value wins, silently. That is why you must check for repeats yourself.
      - text: '`{"mon": 9}`'
        why: The second pair overwrites the first.
      - text: A `ValueError`
        why: A dict accepts a repeated key. Your function has to raise the error.
values:
  observed_ids: {label: Observation ID}
  observed: {label: Observed, unit: °C}
  predicted_ids: {label: Prediction ID}
  predicted: {label: Predicted, unit: °C}
  matched: {label: Its prediction, unit: °C}
  residual: {label: Residual, unit: °C}
same_length:
  - [observed_ids, observed]
  - [predicted_ids, predicted]
steps:
  - say: Read the thermometer's log.
    show: [observed_ids, observed]
  - say: Read the model's log, which has an order of its own.
    show: [predicted_ids, predicted]
  - say: Each ID is in each log once. Look up every observation's prediction, then subtract.
    show: [observed_ids, observed, matched, residual]
plots:
  - name: residuals
    caption: Each residual stays with its ID.
    panels:
      - {points: [observed_ids, residual], zero: true}
