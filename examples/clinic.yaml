# An expert's numbers for one condition, a symptom and two tests. Model-written, for illustration.
version: 1
variables:
  patient:
    probabilities: {condition: 10%, no condition: 90%}
  fever:
    states: [yes, no]
    parents: [patient]
    rows:
      - {when: {patient: condition}, then: {yes: 0.7}}
      - otherwise: {yes: 0.3}
  swab:
    states: [positive, negative]
    parents: [patient]
    rows:
      - {when: {patient: condition}, then: {positive: 0.9}}
      - otherwise: {positive: 0.1}
  scan:
    states: [positive, negative]
    parents: [patient]
    rows:
      - {when: {patient: condition}, then: {positive: 0.75}}
      - otherwise: {positive: 0.02}
