reply/round0/draft: [Your parcel is late. These things happen.]
reply/round0/critique: [{answer: {good: false, notes: Apologise and give a date.}}]
reply/round1/draft: [We are sorry that your parcel is late. It will reach you on Friday.]
reply/round1/critique: [{answer: {good: true, notes: None.}}]
