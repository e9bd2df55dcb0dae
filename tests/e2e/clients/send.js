// PORT QUEUE BODY [ID]: sends one message with no confirm, and closes at once.
const amqp = require('amqplib');

async function main([port, queue, body, messageId]) {
  const connection = await amqp.connect(`amqp://127.0.0.1:${port}`);
  const channel = await connection.createChannel();
  await channel.assertQueue(queue);
  channel.sendToQueue(queue, Buffer.from(body), { messageId });
  await channel.close();
  await connection.close();
}

main(process.argv.slice(2));
