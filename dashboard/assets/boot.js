// Points the modules' imports at the page's own path, the only one that is sure to reach the handler.
{
  const {dataset, nonce} = document.currentScript;
  const address = name => `${location.origin}${location.pathname}?asset=${name}`;
  const add = (tag, properties) => document.head.append(Object.assign(document.createElement(tag), properties));
  const modules = dataset.modules.split(' ').filter(name => name !== 'boot.js');
  const imports = Object.fromEntries(modules.map(name => [`./${name}`, address(name)]));

  add('script', {type: 'importmap', nonce, textContent: JSON.stringify({imports})});
  for (const name of modules) add('link', {rel: 'modulepreload', href: address(name)});
  add('script', {type: 'module', src: address('app.js')});
}
