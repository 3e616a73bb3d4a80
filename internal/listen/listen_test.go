package listen

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnAddressWithoutAHostIsOnLoopback(t *testing.T) {
	for given, want := range map[string]string{
		"3721": "127.0.0.1:3721", ":3721": "127.0.0.1:3721", "0.0.0.0:3721": "0.0.0.0:3721", "[::1]:1": "[::1]:1", "localhost:1": "localhost:1",
		"http://localhost:1/": "localhost:1", "": "", "localhost": "", "localhost:": "", "65536": "", "::1": "", "secret@localhost:1": "",
	} {
		got, err := Address(given)
		assert.Equal(t, want, got, given)
		assert.Equal(t, want == "", err != nil, given)
	}
}

func TestGateAnswersOnlyToItsNamesAndItsToken(t *testing.T) {
	type request struct{ token, host, authorization string }
	for r, want := range map[request]int{
		{host: "localhost:8080"}: 200, {host: "LOCALHOST."}: 200, {host: "127.0.0.1:8080"}: 200, {host: "[::1]:8080"}: 200,
		{host: "ops.example.com:443"}: 200, {host: "evil.example.com:8080"}: 403, {host: "localhost.example.com"}: 403,
		{host: "127.0.0.1.example.com"}: 403, {host: ""}: 403,

		{"secret", "localhost", ""}: 401, {"secret", "localhost", "Bearer "}: 401, {"secret", "localhost", "Bearer secre"}: 401,
		{"secret", "localhost", "Bearer secret"}: 200, {"secret", "localhost", "Basic bWU6c2VjcmV0"}: 200,
		{"secret", "localhost", "Basic c2VjcmV0Og=="}: 401, {"secret", "evil.example.com", "Bearer secret"}: 403,
	} {
		gate := Gate{Hosts: []string{" https://Ops.Example.com/", ""}, Token: r.token, Next: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
		asked, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
		asked.Host = r.host
		asked.Header.Set("Authorization", r.authorization)
		gate.ServeHTTP(answer, asked)
		assert.Equal(t, want, answer.Code, r)
	}
}
