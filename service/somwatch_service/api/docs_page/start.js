// The example reading holds the plant's data, so where tokens are set it needs one: the dashboard's, until
// another is given under Authorize.
let token = sessionStorage.getItem("somwatch.token") ?? localStorage.getItem("somwatch.token");

function requestInterceptor(request) {
  if (token) request.headers.Authorization = `Bearer ${token}`;
  return request;
}

const takeToken = (choose) => (action, system) => (given) => {
  action(given);
  token = choose(given);
  system.specActions.download("openapi.json");
};
const wrapActions = { authorize: takeToken((given) => given.token.value), logout: takeToken(() => null) };

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#api",
  deepLinking: true,
  validatorUrl: null,
  requestInterceptor,
  plugins: [() => ({ statePlugins: { auth: { wrapActions } } })],
});
