# The textbook dentist: a cavity causes toothache, and makes the probe catch.
version: 1
variables:
  cavity:
    probabilities: {yes: 0.2, no: 0.8}
  toothache:
    states: [yes, no]
    parents: [cavity]
    rows:
      - {when: {cavity: yes}, then: {yes: 0.6, no: 0.4}}
      - {when: {cavity: no}, then: {yes: 0.1, no: 0.9}}
  catch:
    states: [yes, no]
    parents: [cavity]
    rows:
      - {when: {cavity: yes}, then: {yes: 0.9, no: 0.1}}
      - {when: {cavity: no}, then: {yes: 0.2, no: 0.8}}
