# Why a car does not start. Model-written: the numbers are for illustration.
version: 1
variables:
  battery:
    probabilities: {good: 90%, weak: 7%, flat: 3%}
  fuel:
    probabilities: {some: 0.98, empty: 0.02}
  starter:
    probabilities: {sound: 0.99, worn: 0.01}
  lights:
    states: [bright, dim, off]
    parents: [battery]
    rows:
      - {when: {battery: good}, then: {bright: 0.97, dim: 0.02, off: 0.01}}
      - {when: {battery: weak}, then: {bright: 0.2, dim: 0.75, off: 0.05}}
      - {when: {battery: flat}, then: off}
  gauge:
    states: [up, down]
    parents: [battery, fuel]
    rows:
      - {when: {battery: flat}, then: down}
      - {when: {battery: good, fuel: some}, then: {up: 0.98}}
      - {when: {battery: weak, fuel: some}, then: {up: 0.9}}
      - otherwise: {up: 0.05}
  starts:
    states: [yes, no]
    noisy_or:
      effect: no
      leak: 0.005
      causes:
        battery: {weak: 0.5, flat: 1}
        fuel: {empty: 1}
        starter: {worn: 0.7}
