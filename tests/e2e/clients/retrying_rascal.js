// PROXY_PORT BROKER_PORT QUEUE republish|forward: the jobs of test_frameworks.py, with rascal.
const { BrokerAsPromised, withDefaultConfig } = require('rascal');

const [proxyPort, brokerPort, queue, strategy] = process.argv.slice(2);
const ATTEMPTS = 4;

function connect(port) {
  return BrokerAsPromised.create(withDefaultConfig({
    vhosts: {
      '/': {
        connection: { url: `amqp://guest:guest@127.0.0.1:${port}` },
        exchanges: { 'amq.direct': { assert: false } },
        queues: { [queue]: { assert: false } },
        bindings: { jobs: { source: 'amq.direct', destination: queue, bindingKey: queue } },
        publications: { jobs: { exchange: 'amq.direct', routingKey: queue } },
        subscriptions: { jobs: { queue } },
      },
    },
  }));
}

async function send(broker, job) {
  const publication = await broker.publish('jobs', job, { options: { messageId: job } });
  await new Promise((resolve, reject) => publication.on('success', resolve).on('error', reject));
}

async function main() {
  const [proxied, direct] = await Promise.all([connect(proxyPort), connect(brokerPort)]);
  for (const job of ['own-1', 'own-1', 'own-2', 'own-2']) await send(proxied, job);
  for (const job of ['foreign-1', 'foreign-2']) await send(direct, job);

  (await proxied.subscribe('jobs')).on('message', (message, job, settle) => {
    const recovery = message.properties.headers.rascal.recovery?.[queue] ?? {};
    const attempt = 1 + (recovery.republished ?? recovery.forwarded ?? 0);
    console.log(job, attempt);
    if (attempt === ATTEMPTS) settle();
    else settle(new Error('not yet'), { strategy, publication: 'jobs' });
  });
}

main();
