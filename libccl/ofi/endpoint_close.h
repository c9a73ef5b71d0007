/* The end of an endpoint: shut, close and exit. ofi/endpoint.h declares the first two. */
#ifndef OFI_ENDPOINT_CLOSE_H
#define OFI_ENDPOINT_CLOSE_H

/* Makes exit() complete the close handshakes. Call it once libfabric is loaded, as often as you
 * like. */
void endpoint_close_all_at_exit(void);

#endif
