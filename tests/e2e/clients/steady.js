// PORT QUEUE HEARTBEAT SECONDS same|new: publishes ten times a second with no confirms, under one id
// or under new ones, and prints how many it sent. It sends too often for amqplib to add heartbeats.
// A lost connection is an unhandled 'error' event, which fails the program.
const { setTimeout: sleep } = require('node:timers/promises');
const amqp = require('amqplib');

async function main([port, queue, heartbeat, seconds, ids]) {
  const connection = await amqp.connect(`amqp://127.0.0.1:${port}?heartbeat=${heartbeat}`);
  const channel = await connection.createChannel();
  let sent = 0;
  for (const end = Date.now() + seconds * 1000; Date.now() < end; sent++) {
    channel.sendToQueue(queue, Buffer.from('tick'), { messageId: ids === 'same' ? ids : `${sent}` });
    await sleep(100);
  }
  await channel.close();
  await connection.close();
  console.log(sent);
}

main(process.argv.slice(2));
