// PORT QUEUE: prints each message's body and acks it, until one has the body "end".
const amqp = require('amqplib');

async function main([port, queue]) {
  const connection = await amqp.connect(`amqp://127.0.0.1:${port}`);
  const channel = await connection.createChannel();
  await channel.assertQueue(queue);
  await channel.consume(queue, async (message) => {
    channel.ack(message);
    const body = message.content.toString();
    if (body !== 'end') {
      console.log(body);
      return;
    }
    await channel.close();
    await connection.close();
  });
}

main(process.argv.slice(2));
