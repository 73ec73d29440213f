version: 1
variables:
  flu:
    probabilities: {yes: 0.25, no: 0.75}
    weight: 40.0
  fever:
    states: [yes, no]
    parents: [flu]
    rows:
      - {when: {flu: yes}, then: {yes: 0.75, no: 0.25}, weight: 12.0}
      - {when: {flu: no}, then: {yes: 0.125, no: 0.875}, weight: 32.0}
