# Whether to order a scan, and then whether to treat. Model-written: the numbers are for illustration.
version: 1
variables:
  disease:
    probabilities: {yes: 10%, no: 90%}
  result:
    states: [positive, negative, none]
    parents: [scan, disease]
    rows:
      - {when: {scan: order, disease: yes}, then: {positive: 0.5, negative: 0.5}}
      - {when: {scan: order, disease: no}, then: {positive: 0.01, negative: 0.99}}
      - {when: {scan: skip}, then: none}
decisions:
  scan:
    options: [order, skip]
  treatment:
    options: [treat, wait]
    knows: [result]
utilities:
  fee:
    parents: [scan]
    rows:
      - {when: {scan: order}, then: -2}
      - otherwise: 0
  harm:
    parents: [disease, treatment]
    rows:
      - {when: {disease: yes, treatment: wait}, then: -100}
      - {when: {disease: no, treatment: treat}, then: -40}
      - otherwise: 0
