# A pump's bearing wears from day to day, unseen. Model-written: the numbers are for illustration.
version: 1
variables:
  bearing:
    probabilities: {sound: 95%, worn: 5%, failing: 0}
  vibration:
    states: [low, high]
    parents: [bearing]
    rows:
      - {when: {bearing: sound}, then: {high: 0.1}}
      - {when: {bearing: worn}, then: {high: 0.6}}
      - {when: {bearing: failing}, then: {high: 0.95}}
  heat:
    states: [normal, hot]
    parents: [bearing]
    rows:
      - {when: {bearing: failing}, then: {hot: 0.8}}
      - otherwise: {hot: 0.05}
transitions:
  bearing:
    parents: [previous bearing]
    rows:
      - {when: {previous bearing: sound}, then: {sound: 0.95, worn: 0.05}}
      - {when: {previous bearing: worn}, then: {worn: 0.9, failing: 0.1}}
      - {when: {previous bearing: failing}, then: failing}
