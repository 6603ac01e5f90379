// The example reading holds the plant's data, so where tokens are set it takes the dashboard's.
const token = sessionStorage.getItem("somwatch.token") ?? localStorage.getItem("somwatch.token");

function requestInterceptor(request) {
  if (token && request.loadSpec) request.headers.Authorization = `Bearer ${token}`;
  return request;
}

SwaggerUIBundle({ url: "openapi.json", dom_id: "#api", deepLinking: true, validatorUrl: null, requestInterceptor });
