package toxic_test

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/test/faults/internal/toxic"
)

func TestProxy(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	p := toxic.Start(t, listener.Addr().String())

	const briefly, patiently = 50 * time.Millisecond, time.Minute
	read := func(c net.Conn, wait time.Duration) error {
		require.NoError(t, c.SetReadDeadline(time.Now().Add(wait)))
		_, err := c.Read(make([]byte, 1))
		return err
	}
	send := func(from, to net.Conn, wait time.Duration) error {
		_, _ = from.Write([]byte{1})
		return read(to, wait)
	}
	connect := func() (client, server net.Conn) {
		client, err := net.Dial("tcp", p.Addr)
		require.NoError(t, err)
		server, err = listener.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { client.Close(); server.Close() })
		return client, server
	}

	client, server := connect()
	p.Stall(toxic.ToClient)
	assert.NoError(t, send(client, server, patiently))
	assert.ErrorIs(t, send(server, client, briefly), os.ErrDeadlineExceeded)
	p.Heal()
	assert.NoError(t, read(client, patiently), "what was stalled arrives")

	p.Delay(briefly)
	start := time.Now()
	assert.NoError(t, send(client, server, patiently))
	assert.GreaterOrEqual(t, time.Since(start), briefly)
	p.Heal()

	p.Silence()
	assert.ErrorIs(t, send(client, server, briefly), os.ErrDeadlineExceeded)
	client, server = connect()
	assert.NoError(t, send(client, server, patiently))

	p.Drop()
	assert.ErrorIs(t, read(client, patiently), io.EOF)

	p.Refuse()
	client, _ = connect()
	assert.ErrorIs(t, read(client, patiently), io.EOF)
	p.Heal()
	client, server = connect()
	assert.NoError(t, send(client, server, patiently))
}
