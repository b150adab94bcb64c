# The scripted model reply for each turn, independent of the input.
advise:
  - calls: [{tool: forecast, args: {city: Lisbon}}]
  - answer: {pack: [sunglasses, a light jacket], umbrella: false}
