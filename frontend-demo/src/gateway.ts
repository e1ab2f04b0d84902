// How the page reaches the gateway. By default that is the origin which served it.
const query = new URLSearchParams(location.search);
const url = new URL(location.origin);

// `?port=9081` is for a page that another server on this host serves, such as Vite's.
url.port = query.get('port') ?? url.port;

export const GATEWAY_URL = url.origin;

/** `?single-route` makes CopilotKit post everything to one URL. */
export const SINGLE_ROUTE = query.has('single-route');

export const AGENT_ID = 'default';
