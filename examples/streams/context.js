// A context provider: it looks up notes for each message, and adds them to the model's next call.
// context.yaml has the commands to run it.
import { serve, textOf } from './processor.js';

const NOTES = [
  { about: /refund|return/i, text: 'Refunds are given for 30 days after delivery.' },
  { about: /ship|deliver/i, text: 'Orders ship within two working days.' },
];

// Your search index goes here.
function retrieve(question) {
  return NOTES.filter(({ about }) => about.test(question));
}

serve(8005, ({ events }) => {
  const question = events
    .filter(({ type }) => type === 'gateway.messages_queued')
    .flatMap(({ payload }) => payload.messages.map(textOf))
    .join('\n');
  return { append: retrieve(question).map(({ text }) => ({ type: 'context', payload: { text } })) };
});
